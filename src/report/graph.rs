//! The study as a line for each stage, with rails beside them from each input to its takers. Unlike boxes and
//! arrows, this stays legible on a phone however wide the study is.

use indexmap::IndexSet;
use maud::{Markup, html};
use shmake_core::Type;

use super::Section;
use super::scene::Stage;
use super::sweep::count;

/// The height of a line, which `page.css` has too, the distance between rails, and the most that all take.
const ROW: f64 = 26.0;
const RAIL: f64 = 14.0;
const WIDEST: f64 = 130.0;
const TYPES: [(Type, &str); 5] = [
    (Type::Structure, "structure"),
    (Type::Signals, "signals"),
    (Type::Split, "split"),
    (Type::Predictions, "predictions"),
    (Type::Table, "table"),
];

fn class(stage: &Stage) -> &'static str {
    TYPES.iter().find(|known| known.0 == stage.first().cell.about.gives).map_or("table", |known| known.1)
}

/// Each stage's rail: the leftmost that is free down to its last taker. `inputs` lists earlier stages.
fn rails(inputs: &[IndexSet<usize>]) -> Vec<usize> {
    let mut ends = Vec::from_iter(0..inputs.len());
    inputs.iter().enumerate().for_each(|(at, inputs)| inputs.iter().for_each(|&input| ends[input] = at));
    let (mut rails, mut busy_until) = (Vec::<usize>::new(), Vec::new());
    for (at, inputs) in inputs.iter().enumerate() {
        let continued = inputs.iter().filter(|&&input| ends[input] == at).map(|&input| rails[input]).min();
        let rail = continued.or(busy_until.iter().position(|&end| end < at)).unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(rail + 1), 0);
        busy_until[rail] = ends[at];
        rails.push(rail);
    }
    rails
}

pub fn graph(stages: &[Stage], sections: &[Section]) -> Markup {
    let names = IndexSet::<&str>::from_iter(stages.iter().map(Stage::name));
    let inputs = Vec::from_iter(stages.iter().map(|stage| {
        let needs = stage.cells.iter().flat_map(|done| {
            // What a model's taker gets besides is no part of the study as it is written.
            done.cell.needs().take(if done.cell.about.applies_model { 2 } else { usize::MAX })
        });
        IndexSet::from_iter(needs.filter_map(|id| names.get_index_of(&*stage.scene.study.graph[id].stage)))
    }));
    let rails = rails(&inputs);
    let step = RAIL.min(WIDEST / rails.iter().max().map_or(1, |last| last + 1) as f64).floor().max(1.0);
    let place = |at: usize| [6.0 + step * rails[at] as f64, ROW * (at as f64 + 0.5)];
    let path = |from: usize, to: usize| {
        let ([x, y], [right, bottom]) = (place(from), place(to));
        let bend = (right - x).clamp(-9.0, 9.0);
        format!("M{x} {y}V{}Q{x} {bottom} {} {bottom}H{right}", bottom - bend.abs(), x + bend)
    };
    let width = (0..stages.len()).map(|at| place(at)[0] + 8.0).fold(0.0, f64::max);
    html! {
        ul.legend.types {
            @for (_, name) in TYPES.iter().filter(|known| stages.iter().any(|stage| class(stage) == known.1)) {
                li { i.(name) {} (name) }
            }
        }
        div.graph {
            svg width=(width) height=(ROW * stages.len() as f64) role="img" aria-label="Lines from each stage to its takers" {
                @for (to, inputs) in inputs.iter().enumerate() {
                    @for &from in inputs { path.(class(&stages[from])) d=(path(from, to)) {} }
                }
                @for (at, stage) in stages.iter().enumerate() {
                    circle.(class(stage)) cx=(place(at)[0]) cy=(place(at)[1]) r="5" {}
                }
            }
            ol {
                @for (stage, section) in stages.iter().zip(sections) {
                    li {
                        @if section.is_bare() { span.name { (stage.name()) } } @else { a href={ "#stage-" (stage.name()) } { (stage.name()) } }
                        span { (stage.kind()) @if stage.cells.len() > 1 { ", " (count(stage.cells.len(), "cell")) } }
                        span { (section.summary) }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rail_passes_through_no_stranger() {
        // 0 feeds 1 and 4; 1 feeds 2 and 3; 2 feeds 4; 5 stands alone.
        let inputs = [&[][..], &[0], &[1], &[1], &[0, 2], &[]].map(|inputs| inputs.iter().copied().collect());
        assert_eq!(rails(&inputs), [0, 1, 2, 1, 0, 0]);
    }
}
