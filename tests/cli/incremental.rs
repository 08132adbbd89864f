//! Random studies under random edits. Each run must give what a run from an empty cache gives, and must compute
//! nothing that an earlier one did. What counts as the same work is modelled here, without looking at a key.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::mutation::{Dice, cases};
use crate::project::{Ended, Project, STUDY, tone};

/// A kind, then its fields. `|` separates a field's meanings, and `~` the spellings of one; `-` leaves it out.
type Form = &'static [&'static str];

const LOAD: Form = &["load", "files: 'data/{state}/*.csv'", "rate: 64~64.0|128", "channels: -|[y, x]|x~[x]"];
const SPLITS: &[Form] = &[
    &["split", "stratify: state~[state]", "test: 0.25~25e-2|0.4", "validation: 0.3|0.4", "seed: -~0|1"],
    &["split", "folds: 2|3", "stratify: state", "validation: 0.3"],
    &["split", "by: time", "test: 0.25|0.5", "validation: 0.5"],
    &["leave-one-out", "validation: 0.3|0.2"],
];
const STEPS: &[Form] = &[
    &["detrend", "method: -~mean|linear"],
    &["filter", "low: 2~2.0|3", "order: -~4|2"],
    &["resample", "rate: 96|128"],
    &["normalize", "method: zscore|minmax", "over: -~row|channel"],
    &["augment-noise", "levels: 0.1~[1e-1]|[0.1, 0.2]~[0.2, 0.1]", "copies: -~1|2", "seed: -~0|1"],
    &["augment", "shift: 1|2"],
    &["select", "where: {start: {max: 64}}|{start: {max: 999}}"],
    &["join", "table: loads.csv", "by: state"],
    &["screen", "pile: -~5|9"],
    &["split-channels"],
];
const WINDOW: Form = &["window", "length: 32|16", "hop: 32|64"];
const VIEWS: &[Form] = &[&["fdd", "segment: 8|16", "overlap: -~0.5|0"], &["concat-channels"]];
const MODELS: &[Form] = &[
    &["train", "target: state", "model: [flatten]|[{conv: {filters: 2, kernel: 3}}, flatten]", "epochs: 1|2"],
    &["train", "target: state", "model: bpnn", "epochs: 2", "batch: -~32|all", "repeats: -~1|2", "seed: -~0|1"],
    &["train", "target: state", "model: channel-stats|majority"],
];
const JOINS: &[Form] = &[&["ensemble", "method: -~mean|vote"], &["choose", "metric: accuracy|f1"]];
const SCORES: &[Form] = &[&["evaluate", "by: -|state~[state]"], &["compare", "test: -~t|wilcoxon"]];

#[derive(Clone)]
struct Stage {
    name: String,
    form: Form,
    /// Each field's meaning.
    choices: Vec<usize>,
    /// The field that a matrix sweeps, with the meanings on its axis.
    sweep: Option<(usize, Vec<usize>)>,
    /// A field that names stages, and one of them.
    wires: Vec<(&'static str, usize)>,
}

impl Stage {
    /// A field's name and meanings.
    fn field(&self, at: usize) -> (&str, Vec<&str>) {
        let (name, meanings) = self.form[at + 1].split_once(": ").unwrap();
        (name, meanings.split('|').collect())
    }

    fn is_random(&self) -> bool {
        ["split", "leave-one-out", "augment", "augment-noise", "train", "evaluate"].contains(&self.form[0])
    }

    /// The meanings of the fields in one of its cells.
    fn settings(&self, number: usize, cell: &str) -> Vec<usize> {
        let mut choices = self.choices.clone();
        if let Some((field, _)) = self.sweep {
            choices[field] = cell.split_once(&format!("a{number}=v")).unwrap().1[..1].parse().unwrap();
        }
        choices
    }
}

#[derive(Clone)]
struct Study {
    seed: usize,
    stages: Vec<Stage>,
    /// Each file's path, and the name that its noise is drawn from.
    records: BTreeMap<String, usize>,
    load: usize,
}

impl Study {
    fn new(dice: &mut Dice) -> Self {
        let records = (0..8).map(|at| (format!("data/{}/{at}.csv", ["low", "high"][at % 2]), at)).collect();
        let mut study = Study { seed: 0, stages: Vec::new(), records, load: 0 };
        let mut last = study.add(dice, &[LOAD], &[]);
        let split = study.add(dice, SPLITS, &[("input", last)]);
        let window = dice.below(4);
        for at in 0..4 {
            let forms = if at == window { &[WINDOW] } else { STEPS };
            if at == window || dice.below(2) == 0 {
                last = study.add(dice, forms, &[("input", last)]);
            }
        }
        let view = study.add(dice, VIEWS, &[("input", last)]);
        let models = [last, view].map(|input| study.add(dice, MODELS, &[("input", input), ("split", split)]));
        let joined = study.add(dice, JOINS, &models.map(|model| ("input", model)));
        let applied = study.add(dice, &[&["predict"]], &[("input", view), ("model", models[1])]);
        study.add(dice, &SCORES[..1], &[("input", joined), ("input", applied)]);
        study.add(dice, SCORES, &models.map(|model| ("input", model)));
        study
    }

    fn add(&mut self, dice: &mut Dice, forms: &[Form], wires: &[(&'static str, usize)]) -> usize {
        let (name, form) = (format!("s{}", self.stages.len()), *dice.pick(forms));
        let choices = form[1..].iter().map(|field| dice.below(field.split('|').count())).collect();
        self.stages.push(Stage { name, form, choices, sweep: None, wires: wires.to_vec() });
        self.stages.len() - 1
    }

    fn edit(&mut self, dice: &mut Dice) {
        let (sweeps, at) = (self.stages.iter().flat_map(|stage| &stage.sweep).count(), dice.below(self.stages.len()));
        let (stage, new) = (&mut self.stages[at], 8 + dice.below(1000));
        let field = dice.below(stage.choices.len());
        let meanings = if stage.choices.is_empty() { Vec::new() } else { stage.field(field).1 };
        let (can_sweep, meanings) = (!meanings.contains(&"-") && (sweeps < 2 || stage.sweep.is_some()), meanings.len());
        let file = self.records.keys().nth(dice.below(self.records.len())).unwrap().clone();
        match dice.below(14) {
            0..=3 if meanings > 0 => stage.choices[field] = (stage.choices[field] + 1) % meanings,
            4..=6 if meanings > 0 && can_sweep => {
                let first = dice.below(meanings);
                stage.sweep = Some((field, (0..=dice.below(meanings)).map(|step| (first + step) % meanings).collect()));
            }
            7 => stage.name = format!("s{at}-{new}"),
            8 => self.seed = 1 - self.seed,
            9 => self.load = 1 - self.load,
            10 => _ = self.records.insert(format!("data/{}/{new}.csv", dice.pick(&["low", "high"])), new),
            11 => _ = self.records.insert(file, new),
            12 => _ = self.records.remove(&file),
            _ => {
                let content = self.records.remove(&file).unwrap();
                self.records.insert(file.replace("low", "high"), content);
            }
        }
    }

    /// Writes the study and its files, with the order and the spellings drawn anew.
    fn write(&self, project: &Project, dice: &mut Dice) {
        let (mut params, mut stages) = (String::new(), Vec::new());
        for (number, stage) in self.stages.iter().enumerate() {
            let mut fields = vec![format!("kind: {}", stage.form[0])];
            for wire in stage.wires.chunk_by(|a, b| a.0 == b.0) {
                let names = Vec::from_iter(wire.iter().map(|&(_, input)| &*self.stages[input].name)).join(", ");
                fields.push(format!("{}: {}", wire[0].0, if wire.len() > 1 { format!("[{names}]") } else { names }));
            }
            for (at, &choice) in stage.choices.iter().enumerate() {
                let (name, meanings) = stage.field(at);
                let value = match (&stage.sweep, *dice.pick(&Vec::from_iter(meanings[choice].split('~')))) {
                    (Some((swept, axis)), _) if *swept == at => {
                        let value = |&at: &usize| format!("v{at}: {}", meanings[at].rsplit('~').next().unwrap());
                        let values = Vec::from_iter(axis.iter().map(value)).join(", ");
                        fields.push(format!("matrix: {{a{number}: {{{values}}}}}"));
                        format!("'${{a{number}}}'")
                    }
                    (_, "-") => continue,
                    (_, spelling) if dice.below(4) > 0 => spelling.to_owned(),
                    (_, spelling) => {
                        params += &format!("  {name}{number}: {spelling}\n");
                        format!("'${{{name}{number}}}'")
                    }
                };
                fields.insert(dice.below(fields.len() + 1), format!("{name}: {value}"));
            }
            stages.insert(dice.below(stages.len() + 1), format!("  {}: {{{}}}\n", stage.name, fields.join(", ")));
        }
        project.write(STUDY, format!("seed: {}\nparams:\n{params}stages:\n{}", self.seed, stages.concat()));
        project.write("loads.csv", format!("state,load\nlow,1\nhigh,{}\n", 2 + self.load));
        let _ = std::fs::remove_dir_all(project.path("data"));
        self.records.iter().for_each(|(path, name)| project.write(path, tone(&name.to_string(), 0.1)));
    }

    fn stage_of(&self, task: &Value) -> usize {
        self.stages.iter().position(|stage| stage.name == cell(task).split('[').next().unwrap()).unwrap()
    }

    /// What a cell does, apart from its inputs.
    fn recipe(&self, number: usize, cell: &str) -> String {
        let stage = &self.stages[number];
        let (seed, table) = (stage.is_random().then_some(self.seed), (stage.form[0] == "join").then_some(self.load));
        format!("{:?} {:?} {seed:?} {table:?}", stage.form, stage.settings(number, cell))
    }

    /// Two tasks with the same text here do the same work.
    fn work(&self, task: &Value, tasks: &[Value]) -> String {
        let number = self.stage_of(task);
        let (stage, mut text) = (&self.stages[number], format!("{} {}", self.recipe(number, cell(task)), task["fold"]));
        let (gathers, applies) = (["evaluate", "compare"].contains(&stage.form[0]), stage.form[0] == "predict");
        if number == 0 {
            text += &format!("{:?}", self.records);
        }
        // `predict` looks at the records and the split too.
        for input in stage.wires.iter().map(|wire| wire.1).chain((0..number).filter(|_| applies)) {
            for other in tasks.iter().filter(|other| self.stage_of(other) == input) {
                if gathers {
                    // Which inputs are baselines is a default of `evaluate`.
                    let model = self.stages[input].form[0] == "train";
                    text += &format!("{} {:?}", cell(other), model.then(|| self.recipe(input, cell(other))));
                }
                if gathers || axes(cell(other)).is_subset(&axes(cell(task))) {
                    text += &other["digest"].to_string();
                }
            }
        }
        text
    }

    /// The work on each record, for a cell that treats records alone.
    fn record_work(&self, task: &Value) -> Vec<String> {
        let input = |&at: &usize| self.stages[at].wires.first().map(|wire| wire.1);
        let steps: String =
            std::iter::successors(Some(self.stage_of(task)), input).map(|at| self.recipe(at, cell(task))).collect();
        self.records.iter().map(|record| format!("{steps} {record:?}")).collect()
    }
}

fn cell(task: &Value) -> &str {
    task["stage"].as_str().unwrap()
}

fn axes(cell: &str) -> BTreeSet<&str> {
    cell.split(['[', ',', ']']).filter(|part| part.contains('=')).collect()
}

/// All that a run found.
fn findings(ended: &Ended) -> (Option<i32>, Vec<String>, Vec<&str>) {
    let line = |task: &Value| format!("{} {} {}", task["stage"], task["fold"], task["digest"]);
    let cautions = ended.stderr.lines().filter(|line| line.starts_with("caution"));
    (ended.code, ended.report().0.iter().map(line).collect(), cautions.collect())
}

#[test]
fn any_edits_give_what_an_empty_cache_gives_and_repeat_no_work() {
    let (mut runs, mut whole, mut ran, mut cached) = (0, 0, 0, 0);
    for case in cases(3) {
        let (project, mut dice, mut done) = (Project::new(""), Dice::new(case), HashSet::new());
        let mut history = vec![Study::new(&mut dice)];
        for step in 0..8 {
            let mut study = history[if dice.below(6) == 0 { dice.below(history.len()) } else { step }].clone();
            (0..dice.below(3)).for_each(|_| study.edit(&mut dice));
            study.write(&project, &mut dice);
            history.push(study.clone());
            let about = format!("case {case}, step {step}:\n{}", project.read(STUDY));

            let status = project.shmake(&["status", STUDY, "--check"]);
            let run =
                |cache, cores| project.shmake(&["run", STUDY, "--json", "--keep-going", "--cache", cache, "-j", cores]);
            let (again, fresh) = (run(".shmake", "3"), run("empty", "1"));
            let _ = std::fs::remove_dir_all(project.path("empty"));
            runs += 1;
            // Two steps may add the same column.
            if fresh.code == Some(2) {
                assert_eq!(again.stderr, fresh.stderr, "{about}");
                continue;
            }
            assert!(!again.stderr.contains("internal error"), "{about}{}", again.stderr);
            assert_eq!(findings(&again), findings(&fresh), "{about}");
            whole += usize::from(fresh.code == Some(0));

            let report = again.report();
            assert_eq!(status.code == Some(0), report.ran_nothing(), "{about}{}", status.stdout);
            let (new, old): (Vec<_>, _) =
                report.0.iter().filter(|task| !task["digest"].is_null()).partition(|task| task["outcome"] == "ran");
            for &task in &new {
                assert!(done.insert(study.work(task, &report.0)), "{task} ran needlessly in {about}");
                if let Some(records) = task["records"]["ran"].as_u64() {
                    let unseen = study.record_work(task).iter().filter(|&work| !done.contains(work)).count();
                    assert!(records <= unseen as u64, "{task} has {unseen} new records in {about}");
                }
            }
            for &task in new.iter().chain(&old) {
                done.insert(study.work(task, &report.0));
            }
            done.extend(new.iter().filter(|task| task["records"].is_object()).flat_map(|task| study.record_work(task)));
            (ran, cached) = (ran + new.len(), cached + old.len());
        }
    }
    println!("{runs} runs, {whole} without a failure: {ran} tasks ran and {cached} were cached");
    assert!(2 * whole > runs && ran > 0 && cached > 0);
}
