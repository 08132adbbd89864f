//! `shmake init`: writes a study that ships with shmake, or a starter for a folder of records.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use shmake_core::Problem;

use super::{Outcome, note, schema, starter};

macro_rules! shipped {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../pipelines/", $name, ".yaml")))),*]
    };
}

const STUDIES: &[(&str, &str)] = &shipped![
    "quickstart",
    "frame",
    "monitoring",
    "own-code",
    "caisson",
    "delamination",
    "jacket-three-pile",
    "jacket-four-pile",
    "jacket-pitting",
    "jacket-sweep",
    "tube",
    "stern",
    "weld-crack",
    "weld-location",
];
/// Files that a study needs beside it, if it names them.
const COMPANIONS: [(&str, &str); 1] = [("own-code.py", include_str!("../../pipelines/own-code.py"))];

#[derive(clap::Args)]
pub struct InitArgs {
    /// The name of a study that ships with shmake, or a folder of your records
    #[arg(value_name = "NAME|FOLDER", default_value = "quickstart")]
    source: PathBuf,
    /// The file to write [default: NAME.yaml, or study.yaml for a folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The sampling rate in hertz, if the folder's files do not hold it
    #[arg(long, value_name = "HZ", value_parser = super::args::positive)]
    rate: Option<f64>,
    /// List the studies that ship with shmake
    #[arg(long, conflicts_with_all = ["source", "output", "rate"])]
    list: bool,
}

pub fn init(args: &InitArgs, out: &mut impl Write) -> Outcome {
    if args.list {
        return Ok(STUDIES.iter().try_for_each(|(name, text)| writeln!(out, "{name:18} {}", headline(text)))?);
    }
    let typed = args.source.to_string_lossy();
    let shipped = STUDIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed.trim_end_matches(".yaml")));
    let path =
        args.output.clone().unwrap_or_else(|| format!("{}.yaml", shipped.map_or("study", |study| study.0)).into());
    let folder = path.parent().unwrap_or(Path::new(""));
    let text = match shipped {
        Some(_) if args.source.is_dir() => {
            let problem = Problem::new(format!("`{typed}` is a folder, and also a study that ships with shmake"));
            return Err(problem.hint(format!("write ./{typed} for the folder, or {typed}.yaml for the study")).into());
        }
        Some(_) if args.rate.is_some() => {
            let hint = format!("if you mean a folder, write ./{typed}");
            return Err(Problem::new("--rate has no effect on a study that ships with shmake").hint(hint).into());
        }
        Some((name, text)) => {
            text.replace(&format!("pipelines/{name}.yaml"), &super::text::printable(&path.to_string_lossy()))
        }
        None if args.source.is_dir() => starter::study(&args.source, &path, args.rate)?,
        None => {
            let names: Vec<&str> = STUDIES.iter().map(|study| study.0).collect();
            let problem = Problem::unknown("study or folder", &typed, &names);
            let to_write =
                typed.ends_with(".yaml").then(|| format!("to write the quickstart there, give --output {typed}"));
            return Err(Problem { hint: to_write.or(problem.hint.clone()), ..problem }.into());
        }
    };

    let companions = COMPANIONS.iter().filter(|(name, _)| shipped.is_some() && text.contains(name));
    let files: Vec<(PathBuf, &str)> =
        [(path.clone(), &*text)].into_iter().chain(companions.map(|(name, text)| (folder.join(name), *text))).collect();
    let exists = |file: &Path| {
        Problem::new(format!("{} exists already", file.display())).hint("move it, or name another place with --output")
    };
    if let Some((file, _)) = files.iter().find(|(file, _)| file.exists()) {
        return Err(exists(file).into());
    }
    fs_err::create_dir_all(folder)?;
    for (file, text) in &files {
        match fs_err::File::create_new(file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(exists(file).into()),
            created => created?.write_all(text.as_bytes())?,
        }
        note(&format!("wrote {}\n", file.display()));
    }
    fs_err::write(folder.join(schema::FILE), schema::text())?;
    note(&format!("wrote {}, which gives editors completion and checking\n\n", folder.join(schema::FILE).display()));
    let commands = text.lines().take_while(|line| line.starts_with('#')).filter(|line| line.starts_with("#   shmake "));
    note(&format!("Next:\n{}", commands.map(|line| format!("{}\n", &line[2..])).collect::<String>()));
    Ok(())
}

/// The first sentence of a study's opening comment.
fn headline(text: &str) -> String {
    let lines: Vec<&str> = text.lines().skip(1).map_while(|line| line.strip_prefix("# ")).collect();
    let opening = lines.join(" ");
    let end = [". ", "? ", ": ", ", after"].iter().filter_map(|mark| opening.find(mark)).min().unwrap_or(opening.len());
    format!("{}{}", &opening[..end], if opening[end..].starts_with('?') { "?" } else { "" })
}
