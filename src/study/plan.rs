//! Puts the stages in order and reads each cell's parameters.

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use shmake_core::tree::{self, Body, Entry, Node, Place};
use shmake_core::{Kind, Outline, Problem, Type};

use super::cells::{self, Draft, Wired};
use super::declare::{Declared, declare};
use super::matrix::{self, MAX_CELLS};
use super::substitute::Params;
use super::{Cell, Findings, Link, Resources, model, overrides};

const SECTIONS: [&str; 4] = ["seed", "params", "stages", "slurm"];
const MAX_STAGES: usize = 10_000;

/// The graph of cells. It is complete only if `findings` stays empty.
pub fn build(mut root: Node, arguments: &[String], findings: &mut Findings) -> DiGraph<Cell, ()> {
    let set_params: Vec<(usize, String)> = (arguments.iter().enumerate())
        .filter_map(|(at, argument)| Some((at, findings.take("", overrides::apply(&mut root, argument, at))??)))
        .collect();
    let params = Params::new(root.get("params"));
    let stages = sections(&root, findings);
    let seed = root
        .get("seed")
        .and_then(|seed| findings.take("", params.substitute(seed, &[]).and_then(|seed| tree::read(&seed))));

    let resources = root
        .get("slurm")
        .and_then(|node| findings.take("", params.substitute(node, &[]).and_then(|node| tree::read(&node))))
        .unwrap_or_default();

    let mut declared = declare(stages, &params, findings);
    let mut planner = Planner {
        params: &params,
        seed: seed.unwrap_or(0),
        resources,
        graph: DiGraph::new(),
        cells: 0,
        inputs: 0,
        findings,
    };
    let mut drafts: Vec<Option<Vec<Draft>>> = stages.iter().map(|_| None).collect();
    for at in order(&mut declared, planner.findings) {
        drafts[at] = planner.stage(&declared[at], &drafts);
    }
    let graph = planner.graph;

    if findings.is_empty() {
        for (at, name) in set_params.iter().filter(|(_, name)| !params.is_used(name)) {
            let problem = Problem::new(format!("setting `{name}` has no effect: no stage uses it"));
            findings.add("", problem.hint(format!("write \"${{{name}}}\" where it belongs")).at(Place::Argument(*at)));
        }
    }
    graph
}

/// Checks the top level, and gives the stages.
fn sections<'a>(root: &'a Node, findings: &mut Findings) -> &'a [Entry] {
    for entry in root.entries().iter().filter(|entry| !SECTIONS.contains(&&*entry.key)) {
        let problem = Problem::unknown("section", &entry.key, &SECTIONS).at(entry.place);
        let is_stage = entry.value.get("kind").is_some();
        findings.add("", if is_stage { problem.hint("indent this stage under `stages:`") } else { problem });
    }
    if let Some(params) = root.get("params").filter(|params| !params.is_null() && !matches!(params.body, Body::Map(_)))
    {
        findings
            .add("", Problem::new("`params` must be a mapping").hint("write `name: value` under it").at(params.place));
    }
    let stages = root.get("stages").map_or(&[][..], Node::entries);
    let problem = match stages.len() {
        0 => Problem::new("the study has no stages")
            .hint("write `stages:`, and under it `name: {kind: ..., ...}` for each"),
        1..=MAX_STAGES => return stages,
        _ => Problem::new(format!("the study has more than {MAX_STAGES} stages")).hint("sweep with a `matrix` instead"),
    };
    findings.add("", problem.at(root.place_of("stages")));
    &[]
}

/// The stages' positions, inputs first and otherwise as written. Stages in a cycle become unsound.
fn order(declared: &mut [Declared], findings: &mut Findings) -> Vec<usize> {
    let mut needs = DiGraph::<(), (), usize>::default();
    let ids: Vec<_> = declared.iter().map(|_| needs.add_node(())).collect();
    for (at, stage) in declared.iter().enumerate() {
        for wire in stage.variants.iter().flat_map(|variant| variant.wires()) {
            needs.update_edge(ids[at], ids[wire.stage], ());
        }
    }
    let mut groups = tarjan_scc(&needs);
    for group in groups.iter_mut().filter(|group| group.len() > 1 || needs.contains_edge(group[0], group[0])) {
        group.sort();
        let names: Vec<String> = group.iter().map(|id| format!("`{}`", declared[id.index()].entry.key)).collect();
        let first = declared[group[0].index()].entry;
        let problem = Problem::new(format!("inputs form a cycle through {}", shmake_core::listing(names)));
        findings.add(
            &first.key,
            problem.hint("give one of them an earlier stage as its input").at(first.value.place_of("input")),
        );
        group.iter().for_each(|id| declared[id.index()].sound = false);
    }
    groups.into_iter().flatten().map(|id| id.index()).collect()
}

struct Planner<'a> {
    params: &'a Params,
    seed: u64,
    resources: Resources,
    graph: DiGraph<Cell, ()>,
    cells: usize,
    inputs: usize,
    findings: &'a mut Findings,
}

impl Planner<'_> {
    /// Adds a stage's cells. Gives `None` if an error hides which cells it has.
    fn stage(&mut self, stage: &Declared, drafts: &[Option<Vec<Draft>>]) -> Option<Vec<Draft>> {
        let (entry, kind) = (stage.entry, stage.kind?);
        let has_room = self.cells <= MAX_CELLS && self.inputs <= matrix::MAX_INPUTS;
        let wired = (stage.sound && has_room).then(|| cells::expand(stage, kind, drafts, &mut self.inputs)).flatten();
        let Some(wired) =
            wired.and_then(|wired| self.findings.take(&entry.key, wired.map_err(|problem| vec![problem])))
        else {
            // Its fields can still be checked, as far as they do not need the axes of its inputs.
            for variant in &stage.variants {
                self.findings.take("", self.params.afford(0))?;
                if let Ok(mut node) = self.params.substitute(&parameters(entry), &variant.own) {
                    model::pass_over_settings(&entry.value, &mut node);
                    self.parse(entry, kind, &node, Outline::default());
                }
            }
            return None;
        };
        self.cells += wired.len();
        if self.cells > MAX_CELLS {
            self.findings.add(&entry.key, matrix::too_many_cells().at(entry.place));
            return None;
        }
        let (before, cells, mut drafts) = (self.params.spent(), wired.len(), Vec::new());
        for wired in wired {
            drafts.push(self.cell(entry, kind, wired));
            // The cells to come are taken to be like those so far, so that a refusal need not wait for them.
            let each = (self.params.spent() - before) / drafts.len();
            self.findings.take(&entry.key, self.params.afford(each * (cells - drafts.len())))?;
        }
        Some(drafts)
    }

    fn parse(&mut self, entry: &Entry, kind: &Kind, node: &Node, input: Outline) -> Option<shmake_core::Parsed> {
        let located = |problem: Problem| {
            let place = problem.place.unwrap_or_else(|| node.place_of(problem.field.as_deref().unwrap_or("")));
            problem.at(place)
        };
        self.findings
            .take(&entry.key, (kind.parse)(node, input).map_err(|problems| problems.into_iter().map(located).collect()))
    }

    fn cell(&mut self, entry: &Entry, kind: &Kind, wired: Wired) -> Draft {
        let values = matrix::labels(&wired.settings);
        let name = matrix::cell_name(&entry.key, &values);
        let input = wired.inputs.first().map(|input| input.draft);
        let inherited = input.and_then(|input| input.origin.clone());
        let origin = inherited.or_else(|| (kind.about.gives == Type::Signals).then(|| name.as_str().into()));
        if let Some((ours, theirs)) =
            origin.as_ref().zip(wired.split.and_then(|split| split.origin.as_ref())).filter(|(a, b)| a != b)
        {
            let problem = Problem::new(format!(
                "the split is made from the records of `{theirs}`, but the input's come from `{ours}`"
            ));
            let hint = format!("make the split from `{ours}` or from a stage that follows it");
            self.findings.add(&entry.key, problem.hint(hint).at(entry.value.place_of("split")));
        }

        let mut draft = Draft {
            settings: wired.settings.clone(),
            values: values.clone(),
            id: None,
            outline: Outline::default(),
            origin,
        };
        let Some(mut node) =
            self.findings.take(&entry.key, self.params.substitute(&parameters(entry), &wired.settings))
        else {
            return draft;
        };
        model::pass_over_settings(&entry.value, &mut node);
        let known: Vec<_> = wired.inputs.iter().filter_map(|input| input.draft.id).collect();
        if let Err(problem) = model::fill_in(&self.graph, kind.about.name, &known, &mut node) {
            self.findings.add(&entry.key, problem);
        }
        let own_seed = node.get("seed").and_then(|seed| self.findings.take(&entry.key, tree::read::<u64>(seed)));
        let own = node.get("slurm").and_then(|node| self.findings.take(&entry.key, tree::read::<Resources>(node)));
        let resources = own.unwrap_or_default().or(&self.resources);
        let Some(parsed) = self.parse(entry, kind, &node, input.map(|input| input.outline.clone()).unwrap_or_default())
        else {
            return draft;
        };
        if own_seed.is_some() && !parsed.stage.is_random() {
            let problem = Problem::new("`seed` has no effect: this stage draws no random numbers").hint("remove it");
            self.findings.add(&entry.key, problem.at(node.place_of("seed")));
        }
        draft.outline = parsed.outline.clone();

        let links = wired
            .inputs
            .into_iter()
            .map(|input| Some(Link { cell: input.draft.id?, source: input.source, values: input.values }));
        let split = wired.split.map_or(Some(None), |split| split.id.map(Some));
        if let Some((mut inputs, split)) = links.collect::<Option<Vec<Link>>>().zip(split) {
            if kind.about.applies_model {
                match model::further_inputs(&self.graph, &inputs) {
                    Ok(links) => inputs.extend(links),
                    Err(problem) => self.findings.add(&entry.key, problem.at(node.place_of("input"))),
                }
            }
            let seed = parsed.stage.is_random().then_some([self.seed, own_seed.unwrap_or(0)]);
            let cell = Cell {
                stage: entry.key.clone(),
                values,
                name,
                about: kind.about,
                parsed,
                seed,
                inputs,
                split,
                resources,
                node,
            };
            let needs: std::collections::BTreeSet<_> = cell.needs().collect();
            let id = self.graph.add_node(cell);
            needs.into_iter().for_each(|need| _ = self.graph.add_edge(need, id, ()));
            draft.id = Some(id);
        }
        draft
    }
}

/// A stage's mapping without its matrix, which can be long and has been read.
fn parameters(stage: &Entry) -> Node {
    let entries = stage.value.entries().iter().filter(|entry| &*entry.key != "matrix");
    Node { place: stage.place, body: Body::Map(entries.cloned().collect()) }
}
