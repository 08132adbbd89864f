//! A first study for a folder of records, made from how its files are laid out and what the first one holds.

use std::collections::BTreeMap;
use std::path::Path;

use shmake_core::{Listed, Problem, count, listing};
use shmake_load::{Loaded, Pattern, yaml_scalar};

use super::text::printable;
use super::{note, schema};

const RECORDS: [&str; 17] = [
    "csv", "tsv", "txt", "dat", "asc", "xlsx", "npy", "npz", "parquet", "mat", "h5", "hdf5", "uff", "unv", "tdms",
    "lvm", "wav",
];

/// Where the records lie below their folder.
struct Layout {
    glob: String,
    /// How many files each state has; none if the paths name no states.
    states: BTreeMap<String, usize>,
}

/// The text of a study that is to be written to `path`.
pub fn study(folder: &Path, path: &Path, rate: Option<f64>) -> Result<String, Problem> {
    let (extension, files) = records(folder)?;
    let layout = Layout::of(&files, &extension);
    let unreadable = |error: std::io::Error| Problem::new(error.to_string());
    // An archive may begin with a broken file, or with one that is not a record.
    let mut tried =
        files.iter().filter(|file| layout.states.is_empty() || is_labelled(&layout, file)).take(5).map(|file| {
            let found = shmake_load::inspect(&file.path, &fs_err::read(&file.path).map_err(unreadable)?);
            found.loaded.map(|loaded| (found.fields, loaded))
        });
    let first = tried.next().expect("there are files");
    let (mut fields, loaded) = first.or_else(|problem: Problem| tried.find(Result::is_ok).unwrap_or(Err(problem)))?;
    if let Some(rate) = rate {
        fields.retain(|field| !field.starts_with("# rate"));
        fields.push(format!("rate: {rate}"));
    }
    // A start time that one file has is no label to learn from, and the next file may lack it.
    fields.retain(|field| !field.starts_with("start_time"));

    let mut found =
        format!("{} with the channels {}", count(files.len(), &format!("{extension} file")), listing(&loaded.channels));
    if !layout.states.is_empty() {
        found += &format!(
            ", in the states {}",
            listing(layout.states.iter().map(|(state, files)| format!("{state} ({files})")))
        );
    }
    note(&format!("found {}\n", printable(&found)));
    for open in fields.iter().filter(|field| field.starts_with('#')) {
        note(&format!("settle this line of `records` before you run: {}\n", printable(open)));
    }

    let is_beside = path.parent().is_none_or(|parent| parent == Path::new("") || parent == Path::new("."));
    let data = if is_beside { folder.to_owned() } else { std::path::absolute(folder).map_err(unreadable)? };
    let data = data.to_string_lossy().replace('\\', "/").replace("${", "$${");
    let is_among = |parent: &Path| Path::new(".").join(parent).canonicalize().ok() == folder.canonicalize().ok();
    if path.parent().is_some_and(is_among) {
        note("the study lies among its records: write figures and exports elsewhere, or they count as records\n");
    }
    let (name, file) = (printable(&path.to_string_lossy()), schema::FILE);
    let fields: String = fields.iter().map(|field| format!("    {}\n", printable(field))).collect();
    let (aim, stages) = if layout.states.is_empty() { unlabelled(&loaded) } else { labelled(&loaded, &layout.states) };
    Ok(format!(
        "# yaml-language-server: $schema={file}
# {aim}
#
#   shmake run {name}
#   shmake report {name} -o report.html
seed: 1
params:
  data: {}

stages:
  records:
    kind: load
    files: \"${{data}}/{}\"
{fields}  centred: {{kind: detrend, input: records}}
{stages}",
        yaml_scalar(if data == "/" { "/." } else { data.trim_end_matches('/') }),
        layout.glob
    ))
}

/// The extension of records that holds the most bytes, and the files that have it.
fn records(folder: &Path) -> Result<(String, Vec<Listed>), Problem> {
    let size = |file: &Listed| file.path.metadata().map_or(0, |file| file.len());
    let mut by_extension: BTreeMap<String, Vec<Listed>> = BTreeMap::new();
    for file in Pattern::new("**")?.find(folder, &[]).unwrap_or_default() {
        let extension = file.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if RECORDS.contains(&&*extension) {
            by_extension.entry(extension).or_default().push(file);
        }
    }
    by_extension.into_iter().max_by_key(|(_, files)| files.iter().map(size).sum::<u64>()).ok_or_else(|| {
        Problem::new(format!("there are no records in {}", folder.display()))
            .hint(format!("give a folder with files that end in {}", listing(RECORDS)))
    })
}

fn is_labelled(layout: &Layout, file: &Listed) -> bool {
    file.record.contains('/') || !layout.glob.contains('/')
}

impl Layout {
    /// States are the names of the folders or, without folders, of the files up to a last `_` or `-`.
    fn of(files: &[Listed], extension: &str) -> Layout {
        let states = |state: &dyn Fn(&str) -> Option<&str>| {
            let mut states = BTreeMap::new();
            files
                .iter()
                .filter_map(|file| state(&file.record))
                .for_each(|state| *states.entry(state.to_owned()).or_default() += 1);
            states
        };
        let by_folder = states(&|record| Some(record.split_once('/')?.0));
        if by_folder.len() > 1 {
            let is_deep = files.iter().any(|file| file.record.matches('/').count() > 1);
            return Layout {
                glob: format!("{{state}}/{}*.{extension}", if is_deep { "**/" } else { "" }),
                states: by_folder,
            };
        }
        for mark in ['_', '-'].into_iter().filter(|_| by_folder.is_empty()) {
            let by_name: BTreeMap<String, usize> = states(&|record| Some(record.rsplit_once(mark)?.0));
            let is_word = |state: &String| state.chars().filter(char::is_ascii_digit).count() < 4;
            let are_states = by_name.iter().all(|(state, &files)| files > 1 && is_word(state));
            if by_name.len() > 1 && are_states && by_name.values().sum::<usize>() == files.len() {
                return Layout { glob: format!("{{state}}{mark}*.{extension}"), states: by_name };
            }
        }
        Layout {
            glob: format!("{}*.{extension}", if by_folder.is_empty() { "" } else { "**/" }),
            states: BTreeMap::new(),
        }
    }
}

/// The power of two that fits `pieces` times into a record, within bounds.
fn length(loaded: &Loaded, pieces: usize, longest: usize) -> usize {
    (1 << (loaded.samples / pieces).max(16).ilog2()).min(longest).min(loaded.samples)
}

fn unlabelled(loaded: &Loaded) -> (&'static str, String) {
    let stages = format!(
        "  spectra: {{kind: fdd, input: centred, segment: {}}}
  modes:   {{kind: modal, input: centred}}
# To tell states apart, put the records of each into a folder of its own and run `shmake init` again.
",
        length(loaded, 8, 4096)
    );
    ("The spectra and modes of each record.", stages)
}

fn labelled(loaded: &Loaded, states: &BTreeMap<String, usize>) -> (&'static str, String) {
    let fewest = states.values().min().map_or(0, |files| files * loaded.records);
    let (split, window) = match fewest {
        ..2 => (
            "by: time, test: 0.25}    # a state has one record, so its end is tested on".into(),
            length(loaded, 12, 1024),
        ),
        _ => (
            format!("stratify: state, folds: {}}}    # whole records are held out", fewest.min(4)),
            length(loaded, 2, 1024),
        ),
    };
    let stages = format!(
        "  folds:   {{kind: split, input: records, {split}
  windows: {{kind: window, input: centred, length: {window}, hop: {}}}
  spectra: {{kind: fdd, input: windows, segment: {}}}
  curves:  {{kind: normalize, input: spectra, method: log}}
  net:
    kind: train
    input: curves
    split: folds
    target: state
    model:
      - conv: {{filters: 8, kernel: 5, padding: same}}
      - relu
      - max-pool: 2
      - flatten
      - dense: 32
      - relu
    epochs: 30
  simple:                   # what the network has to beat
    kind: train
    matrix: {{model: [majority, channel-stats, minirocket]}}
    input: windows
    split: folds
    target: state
    model: ${{model}}
  scores:  {{kind: evaluate, input: [net, simple]}}
",
        window.div_ceil(2),
        window.div_ceil(2)
    );
    ("Tells the state of a structure from the spectra of its records, beside three baselines.", stages)
}
