//! The study in sentences, as a start for a paper's methods.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;
use shmake_core::Type;

use super::scene::{Done, Stage, texts};
use super::sweep::count;
use crate::run::as_typed;
use crate::study::CellId;

/// The clauses of each kind's sentence. `{a.b}` stands for a resolved field or a [`fact`], and `{a=b}` for nothing.
/// A clause is left out if in every cell one of its fields is empty or 0, or is not what `=` asks for.
const SENTENCES: &[(&str, &[&str])] = &[
    (
        "load",
        &[
            "Measured signals were read as {records}",
            " from {files}",
            " listed in {index}",
            ", each with {channels}",
            " at {hertz} Hz",
        ],
    ),
    (
        "structure",
        &[
            "A {shape} was modelled in {cases}",
            ", with a damping ratio of {damping.ratio}",
            ", with Rayleigh damping of {damping.rayleigh}",
        ],
    ),
    (
        "simulate-load",
        &[
            "The response of “{input}” to {loads} was simulated by modal superposition, as {records} of {duration} s in {channels} at {rate} Hz",
            ", with sensor noise of RMS {noise}",
        ],
    ),
    (
        "simulate-lamb",
        &[
            "Guided waves from a burst of {burst.cycles} cycles at {burst.frequency} Hz in a plate {plate.thickness} m thick were simulated as {records} of {channels} at {rate} Hz",
            ", with sensor noise of RMS {noise} microstrain",
        ],
    ),
    ("join", &["Columns of {table} were added to “{input}”", ", by {by}", ", by the nearest {nearest}"]),
    ("command", &["The command {run} was run on “{input}”"]),
    (
        "select",
        &["From “{input}” were kept", " the rows with {where}", "{where=}{picked=} all rows", " the channels {picked}"],
    ),
    ("screen", &["Rows of “{input}” with a channel that was {faults} were dropped"]),
    (
        "detrend",
        &[
            "{method=mean}Each channel’s mean",
            "{method=linear}Each channel’s linear trend",
            " was removed from “{input}”",
        ],
    ),
    (
        "filter",
        &[
            "“{input}” passed a zero-phase Butterworth filter of order {order}",
            "{stop=true} that stops the band",
            " from {low} Hz",
            " up to {high} Hz",
        ],
    ),
    ("resample", &["“{input}” was resampled to {rate} Hz, with an anti-aliasing filter"]),
    ("trigger", &["Each impact in “{input}” was cut to {after} samples from its onset", " and {before} before it"]),
    ("window", &["“{input}” was cut into windows of {length} samples", ", one every {hop} samples"]),
    ("concat-channels", &["The channels of “{input}” were laid end to end"]),
    ("split-channels", &["Each channel of “{input}” became a row of its own"]),
    (
        "augment-noise",
        &[
            "Each row of “{input}” was copied with {type} Gaussian noise at the levels {levels}",
            "{type=additive} of each channel’s {relative_to}",
            ", with {copies} for each level",
        ],
    ),
    (
        "augment",
        &[
            "Each row of “{input}” got {copies}",
            ", shifted by up to {shift} samples",
            ", scaled by a factor between {scale}",
            ", sliced to {slice} samples",
        ],
    ),
    (
        "normalize",
        &[
            "Each {over} of “{input}” was",
            "{method=zscore} scaled to mean 0 and standard deviation 1",
            "{method=minmax} scaled to lie between {range}",
            "{method=log} replaced by its logarithm",
            ", with {bounds} mapped to {range}",
        ],
    ),
    (
        "fdd",
        &[
            "Singular values of the cross-spectral density of “{input}” were computed from segments of {segment} samples with a {window} window",
            ", an overlap of {overlap}",
            " and a transform length of {nfft}",
            ", between {band} Hz",
        ],
    ),
    (
        "sdc",
        &[
            "Signal difference coefficients of “{input}” were taken against the rows with {baseline}",
            ", for each {per}",
        ],
    ),
    (
        "rapid",
        &[
            "Tomograms of “{input}” were reconstructed by RAPID with β = {beta}, and damage was placed at the centroid of what exceeds {threshold} of the peak",
        ],
    ),
    ("modal", &["Modes were identified in each row of “{input}” by {method}", ", between {band} Hz"]),
    (
        "track",
        &[
            "The modes of “{input}” were tracked within a relative frequency shift of {shift} and a MAC of at least {mac}",
            ", starting from the rows with {baseline}",
        ],
    ),
    (
        "detect",
        &[
            "Alarms were raised on “{input}” at a false-alarm rate of {false_alarms}, learned from the rows with {baseline}",
            ", after compensating for {compensate} with degree {degree}",
        ],
    ),
    (
        "split",
        &[
            "“{input}” was split by {by}",
            ", stratified by {stratify}",
            ", into {folds} folds",
            ", testing on {test}",
            ", with a share of {validation} of the rest for validation",
        ],
    ),
    (
        "leave-one-out",
        &[
            "Each {by} of “{input}” was left out in turn for testing",
            ", with a share of {validation} of the rest for validation",
        ],
    ),
    (
        "train",
        &[
            "A model ({model}) was fitted to “{input}” under “{split}” to",
            "{task=classify} classify",
            "{task=regress} estimate",
            " {target}",
            " from {features}",
            ", on the rows with {fit_on}",
            "{network=yes}, by {optimizer} at a learning rate of {learning_rate} and a batch size of {batch} for at most {epochs} epochs",
            ", with an L2 penalty of {l2}",
            ", stopping after {patience} epochs without a lower validation loss",
            "{repeated=yes}, {repeats} times in each fold",
        ],
    ),
    ("predict", &["The model “{model}” was applied to “{input}”"]),
    (
        "choose",
        &["In each fold, the cell of “{input}” that did best on the validation rows was chosen", ", by {metric}"],
    ),
    (
        "ensemble",
        &[
            "The predictions of “{input}” were joined by",
            "{method=mean} their mean",
            "{method=vote} a vote",
            "{method=trimmed} their mean without a share of {trim} at each end",
            "{method=ordinal} a normal distribution fitted to the predicted levels",
            ", for each {per}",
        ],
    ),
    (
        "evaluate",
        &[
            "The predictions of “{input}” were scored on the test rows",
            " with {where}",
            ", for each {by}",
            ", with 95 % intervals from 1,000 resamples of the split’s groups",
        ],
    ),
    (
        "compare",
        &[
            "The cells of “{input}” were compared by a paired",
            "{test=t} t-test",
            "{test=wilcoxon} signed-rank test",
            " (alternative: {alternative}), paired by {pair}",
        ],
    ),
    (
        "pod",
        &[
            "The probability of detection of “{input}” was estimated at a false-alarm rate of {false_alarms}, with thresholds from the healthy validation rows",
            ", for each {by}",
        ],
    ),
    ("embed", &["“{input}” was mapped by t-SNE with a perplexity of {perplexity}"]),
];
const OTHER: &[&str] = &["A stage of the kind {kind} was run", " on “{input}”"];

/// "a, b and c", with the middle of a long list left out.
fn series(items: impl IntoIterator<Item = String>, word: &str) -> String {
    match &Vec::from_iter(items)[..] {
        [] => String::new(),
        [only] => only.clone(),
        [first, second, _, _, _, _, .., last] => format!("{first}, {second}, … {word} {last}"),
        [most @ .., last] => format!("{} {word} {last}", most.join(", ")),
    }
}

fn words(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Array(items) => series(items.iter().map(words), "and"),
        // A filter, or a condition in one.
        Json::Object(fields) => {
            let clause = |(name, value): (&String, &Json)| {
                let name = match &**name {
                    "min" => "at least",
                    "max" => "at most",
                    "not" => "other than",
                    "Among" | "Within" => return words(value),
                    name => name,
                };
                format!("{name} {}", words(value))
            };
            series(fields.iter().filter(|field| !field.1.is_null()).map(clause), "and")
        }
        other => as_typed(other),
    }
}

/// " with noise 0" if the stage takes only some rows.
pub fn restriction(stage: &Stage) -> String {
    clause(stage, " with {where}").unwrap_or_default()
}

/// What is not a field, or reads better than the field does.
fn fact(stage: &Stage, done: &Done, name: &str) -> Option<String> {
    let name_of = |id: CellId| stage.scene.study.graph[id].stage.to_string();
    let (layout, yes) = (done.data.layout(), |holds: bool| if holds { "yes".to_owned() } else { String::new() });
    Some(match name {
        "run" => texts(done.field("run")).join(" "),
        "kind" => stage.kind().to_owned(),
        "input" => {
            let links = done.cell.inputs.iter().take(if done.cell.about.applies_model { 1 } else { usize::MAX });
            Vec::from_iter(IndexSet::<String>::from_iter(links.map(|link| name_of(link.cell)))).join("” and “")
        }
        "split" => name_of(done.cell.split?),
        "records" => count(done.data.summaries().len(), "record"),
        "channels" => count(layout?.channels.len(), "channel"),
        "copies" => count(done.field("copies").as_u64()? as usize, "random version"),
        "optimizer" => if done.field("optimizer") == "adam" { "Adam" } else { "gradient descent" }.into(),
        "pair" if texts(done.field("pair")) == ["split_group"] => "the split’s groups".into(),
        "picked" => words(done.field("channels")),
        "hertz" => match layout?.axis {
            shmake_data::Axis::Time { rate } => rate.to_string(),
            _ => String::new(),
        },
        "cases" => count(done.field("cases").as_object()?.len(), "case"),
        "shape" => {
            ["frame", "jacket", "tube", "stern", "caisson"].into_iter().find(|it| !done.field(it).is_null())?.into()
        }
        "loads" => {
            let loads = done.field("load").as_array()?.iter().filter_map(Json::as_object).flat_map(|load| load.keys());
            format!("{} loading", series(IndexSet::<String>::from_iter(loads.cloned()), "and"))
        }
        "faults" => series(texts(done.field("faults")).into_iter().map(String::from), "or"),
        "test" if done.field("test").as_f64() == Some(0.0) => "nothing".into(),
        "test" if done.field("test").is_number() => format!("a share of {}", done.field("test")),
        "model" => done.cell.node.get("model")?.text().unwrap_or("the layers listed under provenance").into(),
        "network" => yes(done.field("model").is_array()),
        "repeated" => yes(done.field("repeats").as_u64() > Some(1)),
        _ => return None,
    })
}

fn clause(stage: &Stage, template: &str) -> Option<String> {
    let value = |done: &Done, path: &str| {
        let (name, inner) = path.split_once('.').map_or((path, None), |(name, inner)| (name, Some(inner)));
        fact(stage, done, path)
            .unwrap_or_else(|| words(inner.map_or(done.field(name), |inner| &done.field(name)[inner])))
    };
    let pieces = Vec::from_iter(template.split(['{', '}']));
    let fields = || pieces.iter().skip(1).step_by(2);
    let holds = |done: &Done, field: &str| match field.split_once('=') {
        Some((name, wanted)) => value(done, name) == wanted,
        None => !matches!(&*value(done, field), "" | "0"),
    };
    let cells = Vec::from_iter(stage.cells.iter().filter(|done| fields().all(|field| holds(done, field))));
    let piece = |(at, piece): (usize, &&str)| match at % 2 {
        0 => piece.to_string(),
        _ if piece.contains('=') => String::new(),
        _ => {
            let values = IndexSet::<String>::from_iter(cells.iter().map(|done| value(done, piece)));
            match values.len() {
                _ if matches!(*piece, "input" | "split") => Vec::from_iter(values).join("” or “"),
                ..=4 => series(values, "or"),
                all => format!("{} (and {} others)", values[0], all - 1),
            }
        }
    };
    let partly = if cells.len() < stage.cells.len() { " in some cells" } else { "" };
    (!cells.is_empty()).then(|| pieces.iter().enumerate().map(piece).collect::<String>() + partly)
}

/// One each on the signals, the models and the scores, and one on the program.
pub fn paragraphs(stages: &[Stage]) -> Vec<String> {
    let mut topics: IndexMap<u8, Vec<String>> = IndexMap::new();
    for stage in stages {
        let clauses = SENTENCES.iter().find(|known| known.0 == stage.kind()).map_or(OTHER, |known| known.1);
        let text: String = clauses.iter().filter_map(|template| clause(stage, template)).collect();
        let axes = series(stage.first().cell.values.iter().map(|axis| format!("“{}”", axis.0)), "and");
        let sweep = if stage.cells.len() > 1 { format!(", swept over {axes}") } else { String::new() };
        let topic = match stage.first().cell.about.gives {
            Type::Structure | Type::Signals => 0,
            Type::Split | Type::Predictions => 1,
            Type::Table => 2,
        };
        topics.entry(topic).or_default().push(format!("{text} (“{}”{sweep}).", stage.name()));
    }
    topics.sort_keys();
    let seed =
        stages.iter().find_map(|stage| stage.first().cell.seed).map(|[seed, _]| format!(" with the seed {seed}"));
    let program = format!("The study was run by shmake{}.", seed.unwrap_or_default());
    let paragraphs = topics.into_values().map(|sentences| sentences.join(" ")).chain([program]);
    paragraphs.map(|paragraph| shmake_figures::printable(&paragraph)).collect()
}
