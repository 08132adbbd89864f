//! From a study's results to its report: what is drawn for each kind of stage, and the page.

mod confusion;
mod graph;
mod methods;
mod modes;
mod monitoring;
mod page;
mod plate;
mod predictions;
mod provenance;
mod scene;
mod scores;
mod signals;
mod split;
mod structure;
mod sweep;
pub mod table;
mod training;

use std::collections::HashMap;

use maud::{Markup, html};
use shmake_core::{Result, Type, cores};
use shmake_data::Table;
use shmake_figures::{Figure, Scale};

use crate::run::{Engine, Results};
use crate::study::CellId;
pub use plate::tomograms;
use scene::{Scene, Stage};

pub struct Options<'a> {
    /// The most panels in a figure.
    pub panels: usize,
    /// The `--set` options that the study was read with.
    pub settings: &'a [String],
}

/// What the report says of one stage.
#[derive(Default)]
struct Section {
    /// What its result holds, in a few words.
    summary: String,
    /// Statements for the top of the page, and the figure that goes with them.
    findings: Vec<Markup>,
    lead: Option<Figure>,
    figures: Vec<Figure>,
    tables: Vec<Listing>,
}

struct Listing {
    /// For its files.
    name: &'static str,
    caption: String,
    table: Table,
}

impl Section {
    fn new(summary: impl Into<String>) -> Self {
        Section { summary: summary.into(), ..Section::default() }
    }

    /// Adds a figure, unless it has nothing to show.
    fn with(mut self, figure: Figure) -> Self {
        self.figures.extend(pruned(figure));
        self
    }

    fn with_table(mut self, name: &'static str, caption: impl Into<String>, table: Table) -> Self {
        self.tables.extend((!table.rows.is_empty()).then(|| Listing { name, caption: caption.into(), table }));
        self
    }

    fn is_bare(&self) -> bool {
        self.figures.is_empty() && self.tables.is_empty()
    }

    fn of(stage: &Stage) -> Result<Section> {
        match (stage.kind(), stage.first().cell.about.gives) {
            ("simulate-lamb", _) => plate::simulation(stage),
            ("rapid", _) => plate::locations(stage),
            ("train", _) => training::section(stage),
            ("evaluate", _) => Ok(scores::section(stage)?.with(confusion::figure(stage)?)),
            ("pod", _) => scores::section(stage),
            ("compare", _) => scores::comparison(stage),
            ("embed", _) => predictions::embedding(stage),
            ("modal", _) => modes::section(stage),
            ("track", _) => monitoring::tracks(stage),
            ("detect", _) => monitoring::alarms(stage),
            (_, Type::Signals) => signals::section(stage),
            (_, Type::Split) => split::section(stage),
            (_, Type::Structure) => structure::section(stage),
            (_, Type::Predictions) => predictions::section(stage),
            (_, Type::Table) => {
                let table = stage.table(None)?;
                Ok(Section::new(sweep::count(table.rows.len(), "row")).with_table("table", "The stage's table.", table))
            }
        }
    }
}

fn finding(head: &str, lines: impl IntoIterator<Item = Markup>) -> Markup {
    html! { p { (head) } ul { @for line in lines { li { (line) } } } }
}

/// The figure without its empty panels, if any is left.
fn pruned(mut figure: Figure) -> Option<Figure> {
    figure.panels.retain(|panel| {
        let least = if panel.y.scale == Scale::Log { 0.0 } else { f64::MIN };
        panel.series.iter().flat_map(|series| &series.points).any(|point| point.y > least)
    });
    (!figure.panels.is_empty()).then_some(figure)
}

/// Two branches often show the same first rows, as the spectra of records and of their noisy copies do.
fn drop_repeats(stages: &[Stage], sections: &mut [Section]) {
    let mut drawn = HashMap::new();
    for (stage, section) in stages.iter().zip(sections).filter(|it| it.0.first().cell.about.gives == Type::Signals) {
        let [figure] = &section.figures[..] else { continue };
        let first = *drawn.entry(figure.csv()).or_insert(stage.name());
        if first != stage.name() {
            section.figures.clear();
            section.summary += &format!("; drawn under {first}");
        }
    }
}

/// A report as the contents of its files.
pub struct Report {
    pub page: String,
    methods: String,
    sections: Vec<(String, Section)>,
}

impl Report {
    /// `cells` lists inputs first, and all of them are up to date.
    pub fn new(engine: &Engine, cells: &[CellId], results: &Results, options: &Options) -> Result<Report> {
        let scene = Scene::new(engine, cells, results, options.panels)?;
        let stages = scene.stages();
        let mut sections = cores::try_map(stages.len(), |at| Section::of(&stages[at]))?;
        drop_repeats(&stages, &mut sections);
        let methods = methods::paragraphs(&stages);
        let page = page::page(&scene, &stages, &sections, &methods, options.settings);
        let names = stages.iter().map(|stage| stage.name().to_owned());
        Ok(Report { page, methods: methods.join("\n\n") + "\n", sections: names.zip(sections).collect() })
    }

    /// Hands every figure and table to `write`, with its file's name, and says how many files there were.
    pub fn files(&self, write: impl Fn(&str, &[u8]) -> Result<()> + Sync) -> Result<usize> {
        write("methods.txt", self.methods.as_bytes())?;
        let counts = cores::try_map(self.sections.len(), |at| {
            let (stage, section) = &self.sections[at];
            let figures = section.lead.iter().chain(&section.figures).flat_map(|figure| {
                [("svg", figure.svg().into_bytes()), ("png", figure.png()), ("csv", figure.csv())]
                    .map(|(extension, content)| (figure.name, extension, content))
            });
            let tables = section.tables.iter().flat_map(|listing| {
                [("md", table::markdown(&listing.table)), ("tex", table::latex(&listing.table))]
                    .map(|(extension, text)| (listing.name, extension, text.into_bytes()))
            });
            figures.chain(tables).try_fold(0, |count, (name, extension, content)| {
                write(&format!("{stage}.{name}.{extension}"), &content).map(|()| count + 1)
            })
        })?;
        Ok(1 + counts.iter().sum::<usize>())
    }
}
