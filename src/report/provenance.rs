//! What each result was made from, in what time, and by which build.

use indexmap::IndexSet;
use maud::{Markup, html};
use shmake_cache::Digest;

use super::scene::{Done, Scene, Stage};
use super::sweep::{count, short};
use crate::run::as_typed;

/// The most cells of a stage that are listed.
const CELLS: usize = 100;

/// What its tasks took when they ran. Older records do not say.
fn seconds<'a>(cells: impl IntoIterator<Item = &'a Done<'a>>) -> String {
    let records = cells.into_iter().flat_map(|done| &done.finished.records);
    let total: Option<f64> = records.map(|record| Some(record.details.made.as_ref()?.seconds)).sum();
    total.map_or_else(|| "time not recorded".into(), |seconds| format!("{}\u{a0}s", short(seconds)))
}

fn fields(done: &Done, names: &[&String]) -> Markup {
    html! { @for name in names.iter().filter(|name| !done.field(name).is_null()) {
        span.field { b { (name) ": " } (as_typed(done.field(name))) } " "
    } }
}

fn stage(stage: &Stage) -> Markup {
    let first = stage.first();
    let names = IndexSet::<&String>::from_iter(stage.cells.iter().flat_map(|done| done.cell.parsed.fields.keys()));
    let is_shared = |name: &&String| stage.cells.iter().all(|done| done.field(name) == first.field(name));
    let (shared, own): (Vec<_>, Vec<_>) = names.into_iter().partition(is_shared);
    let graph = &stage.scene.study.graph;
    html! { details {
        summary {
            b { (stage.name()) } " " (stage.kind()) ", version " (first.cell.about.version) "; " (seconds(stage.cells.iter().copied()))
        }
        p { (fields(first, &shared)) }
        @for done in stage.cells.iter().take(CELLS) {
            p {
                @if stage.cells.len() > 1 { i { (done.label()) } "; " (seconds([*done])) br; }
                (fields(done, &own))
                @if let Some(seeds) = done.cell.seed { span.field { b { "seeds: " } (seeds[0]) ", " (seeds[1]) } " " }
                @if done.cell.needs().next().is_some() {
                    span.field { b { "from: " } (shmake_core::listing(done.cell.needs().map(|id| &graph[id].name))) } " "
                }
                span.field { b { "digest: " } code { (done.finished.digest) } }
            }
        }
        @if stage.cells.len() > CELLS { p { "… and " (count(stage.cells.len() - CELLS, "more cell")) } }
    } }
}

pub fn provenance(scene: &Scene, stages: &[Stage], settings: &[String]) -> Markup {
    let records = || scene.done.values().flat_map(|done| &done.finished.records);
    let builds = IndexSet::<String>::from_iter(records().map(|record| match &record.details.made {
        Some(made) => format!("{}, on {}", made.build, made.processor),
        None => "a build that did not record itself".into(),
    }));
    let digests = Vec::from_iter(scene.done.values().map(|done| done.finished.digest));
    html! {
        dl {
            dt { "Computed by" } dd { @for build in &builds { (build) br; } }
            dt { "Tasks" } dd { (records().count()) "; " (seconds(scene.done.values())) }
            dt { "Digest of all results" } dd { code { (Digest::of_json(&digests)) } }
            dt { "Drawn by" } dd { "shmake " (env!("CARGO_PKG_VERSION")) }
        }
        @for one in stages { (stage(one)) }
        details {
            summary { b { "The study file" } }
            pre { (scene.study.source.text) @for setting in settings { "\n# --set " (setting) } }
        }
    }
}
