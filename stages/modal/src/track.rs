use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Data, Filter, Input, Outline, Output, Problem, Result, Stage, Type, Whole, Work,
};
use shmake_data::{Table, Value};
use shmake_eigen::c64;

use crate::modal::{MODE_COLUMNS, ROWS, SHAPE_COLUMNS, SHAPES};
use crate::mode::{Span, dot, energy, mac, median, pair, unit, upright};

pub const FREQUENCY: &str = "frequency_";
const PREFIXES: [&str; 3] = [FREQUENCY, "damping_", "mac_"];

/// Whether a column is named like those that `track` adds.
pub fn is_own(column: &str) -> bool {
    PREFIXES.iter().any(|prefix| column.strip_prefix(prefix).is_some_and(|number| number.parse::<usize>().is_ok()))
}

/// Follows the modes that `modal` found from row to row, by frequency and shape.
///
/// Modes that keep coming back in the baseline become tracks, numbered by rising frequency. Each row's modes are
/// then matched to these, so a row's result depends on no other row outside the baseline. The table has a line for
/// each row, with `frequency_1`, `damping_1`, `mac_1` and so on, empty where the mode was not found. The table
/// `tracks` describes the tracks.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Track {
    /// The rows that define the tracks. All, if left out.
    baseline: Filter,
    /// How far a mode's frequency may lie from its track's, as a share.
    shift: f64,
    /// The least MAC between a mode's shape and its track's. Modes that overlap may reach it together.
    mac: f64,
    /// The least share of the baseline's rows that a track is found in.
    presence: f64,
}

impl Default for Track {
    fn default() -> Self {
        Track { baseline: Filter::default(), shift: 0.15, mac: 0.8, presence: 0.5 }
    }
}

#[derive(Clone)]
struct Sighting {
    frequency: f64,
    /// NaN if the method gives none.
    damping: f64,
    shape: Vec<c64>,
    /// Of its own shape and those of the row's modes that overlap it. The shapes of a symmetric structure's twin modes
    /// turn freely within this.
    span: Span,
}

/// What `modal` found.
struct Sightings {
    rows: Table,
    in_baseline: Vec<bool>,
    /// For each row. Shapes are of unit length, in channels divided by their `sizes`.
    modes: Vec<Vec<Sighting>>,
    /// The names of the shapes' columns.
    channels: Vec<String>,
    /// Each channel's usual RMS in the baseline.
    sizes: Vec<f64>,
}

impl Sightings {
    fn read(input: &Data, baseline: &Filter) -> Result<Sightings> {
        let main = input.table(None)?;
        let first = main.columns.windows(MODE_COLUMNS.len()).position(|columns| columns == MODE_COLUMNS);
        let first = first.ok_or_else(|| {
            Problem::new("the input is not a table of modes").hint("give `track` a `modal` stage").field("input")
        })?;
        let channels = main.columns[first + MODE_COLUMNS.len()..].to_vec();
        let (mut rows, shapes) = (input.table(Some(ROWS))?, input.table(Some(SHAPES))?);
        let number = |cell: &Value| cell.number().unwrap_or(f64::NAN);
        let counts: Vec<usize> = rows.rows.iter_mut().filter_map(|row| Some(number(&row.pop()?) as usize)).collect();
        rows.columns.pop();
        let in_baseline = baseline.select(&rows, "baseline")?;

        // The three tables are in one order.
        let entry = |row: &Vec<Value>| -> [f64; 3] {
            std::array::from_fn(|at| number(&row[first + SHAPE_COLUMNS.len() - 3 + at]))
        };
        let entries: Vec<[f64; 3]> = shapes.rows.iter().map(entry).collect();
        let owners = || counts.iter().enumerate().flat_map(|(row, &count)| std::iter::repeat_n(row, count));
        let size = |channel: usize| {
            let shapes = entries.chunks(channels.len()).zip(owners()).filter(|(_, row)| in_baseline[*row]);
            median(shapes.map(|(shape, _)| shape[channel][2]))
        };
        let sizes: Vec<f64> = (0..channels.len()).map(size).collect();
        let mut modes = vec![Vec::new(); counts.len()];
        for ((line, shape), row) in main.rows.iter().zip(entries.chunks(channels.len())).zip(owners()) {
            let scaled = |([re, im, _], &size): (&[f64; 3], &f64)| {
                if size > 0.0 { c64::new(*re, *im) / size } else { c64::ZERO }
            };
            let shape = unit(shape.iter().zip(&sizes).map(scaled).collect());
            modes[row].push(Sighting {
                frequency: number(&line[first + 1]),
                damping: number(&line[first + 2]),
                shape,
                span: Span::default(),
            });
        }
        for modes in &mut modes {
            for at in 0..modes.len() {
                let (own, mut span) = (&modes[at], Span::default());
                let overlaps =
                    |other: &&Sighting| (other.frequency / own.frequency - 1.0).abs() < own.damping.max(0.005);
                [own].into_iter().chain(modes.iter().filter(overlaps)).for_each(|other| span.extend(&other.shape));
                modes[at].span = span;
            }
        }
        Ok(Sightings { rows, in_baseline, modes, channels, sizes })
    }

    fn baseline(&self) -> impl Iterator<Item = &Vec<Sighting>> {
        self.modes.iter().zip(&self.in_baseline).filter(|(_, is_in)| **is_in).map(|(modes, _)| modes)
    }
}

impl Sighting {
    /// The median frequency and damping, and the mean shape, of some sightings of one mode.
    fn typical(all: &[&Sighting]) -> Sighting {
        let mut sum = all[0].shape.clone();
        for sighting in &all[1..] {
            let turn = c64::cis(dot(&sighting.shape, &sum).arg());
            sum.iter_mut().zip(&sighting.shape).for_each(|(sum, entry)| *sum += entry * turn);
        }
        let [frequency, damping] = [|of: &Sighting| of.frequency, |of: &Sighting| of.damping]
            .map(|figure| median(all.iter().map(|sighting| figure(sighting))));
        Sighting { frequency, damping, shape: unit(sum), span: Span::default() }
    }
}

impl Track {
    /// Each track's mode in one row. `handicap` is added to the cost of a track's matches.
    fn matches(&self, tracks: &[Sighting], modes: &[Sighting], handicap: impl Fn(usize) -> f64) -> Vec<Option<usize>> {
        let shift = |track: usize, mode: usize| modes[mode].frequency / tracks[track].frequency - 1.0;
        let around = |common: f64| {
            pair(tracks.len(), modes.len(), |track, mode| {
                let shift = Some(shift(track, mode)).filter(|shift| shift.abs() <= self.shift)?;
                let (shape, mode) = (&tracks[track].shape, &modes[mode]);
                let is_alike = 1.0 - energy(&mode.span.remainder(shape)) >= self.mac;
                is_alike.then(|| (shift - common).abs() + (1.0 - mac(shape, &mode.shape)) + handicap(track))
            })
        };
        // Temperature moves all modes alike, and could move one of a close pair onto the other's track.
        let first = around(0.0);
        let shifts = first.iter().enumerate().filter_map(|(track, mode)| Some(shift(track, (*mode)?)));
        if first.iter().flatten().count() < 3 { first } else { around(median(shifts)) }
    }

    /// The modes that recur in the baseline, rising.
    fn tracks(&self, sightings: &Sightings, cx: &dyn Context) -> Result<Vec<Sighting>> {
        // A first pass opens a track for every mode that fits none, and notes its sightings and its first row.
        let (mut tracks, mut seen) = (Vec::new(), Vec::<(Vec<&Sighting>, usize)>::new());
        for (row, modes) in sightings.baseline().enumerate() {
            cx.proceed()?;
            let handicap = |track: usize| self.shift * (1.0 - seen[track].0.len() as f64 / row as f64);
            let partners = self.matches(&tracks, modes, handicap);
            for (at, mode) in modes.iter().enumerate() {
                let track = partners.iter().position(|&partner| partner == Some(at)).unwrap_or_else(|| {
                    tracks.push(mode.clone());
                    seen.push((Vec::new(), row));
                    tracks.len() - 1
                });
                seen[track].0.push(mode);
                if seen[track].0.len().is_power_of_two() {
                    tracks[track] = Sighting::typical(&seen[track].0);
                }
            }
            // Strays would otherwise pile up, and make a long baseline take quadratic time.
            for track in (0..tracks.len()).rev() {
                if (seen[track].0.len() as f64 + 4.0) < self.presence / 4.0 * (row - seen[track].1) as f64 {
                    _ = (tracks.remove(track), seen.remove(track));
                }
            }
        }
        // Then the commoner tracks choose first, so that one which only shared their modes is left with too few.
        let least = self.presence * sightings.baseline().count() as f64;
        let mut seen: Vec<Vec<&Sighting>> = seen.into_iter().map(|(seen, _)| seen).collect();
        seen.retain(|seen| seen.len() as f64 >= least / 2.0);
        seen.sort_by_key(|seen| std::cmp::Reverse(seen.len()));
        tracks = seen.iter().map(|seen| Sighting::typical(seen)).collect();
        for precedence in [10.0, 0.0] {
            let mut seen = vec![Vec::new(); tracks.len()];
            for modes in sightings.baseline() {
                let partners = self.matches(&tracks, modes, |track| precedence * track as f64);
                seen.iter_mut().zip(partners).for_each(|(seen, mode)| seen.extend(mode.map(|mode| &modes[mode])));
            }
            tracks =
                seen.iter().filter(|seen| seen.len() as f64 >= least).map(|seen| Sighting::typical(seen)).collect();
        }
        tracks.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        Ok(tracks)
    }
}

impl Stage for Track {
    fn about() -> About {
        About::new("track", 1, &[Type::Table], Type::Table)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        for (field, share) in [("shift", self.shift), ("presence", self.presence)] {
            check.require(share > 0.0 && share <= 1.0, field, "be a share above 0 and at most 1");
        }
        check.require((0.0..1.0).contains(&self.mac), "mac", "be from 0 to below 1");
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }
}

impl Whole for Track {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let sightings = Sightings::read(&inputs[0].data, &self.baseline)?;
        let tracks = self.tracks(&sightings, cx)?;
        if tracks.is_empty() {
            let message = format!("no mode is found in {} % of the baseline's rows", 100.0 * self.presence);
            let hint = "look at the input with `shmake show`; lower `presence` or `mac`, or use longer rows";
            return Err(Problem::new(message).hint(hint).field("presence").into());
        }
        let Sightings { rows: mut table, modes, channels, sizes, .. } = sightings;
        table
            .columns
            .extend(PREFIXES.iter().flat_map(|prefix| (1..=tracks.len()).map(move |n| format!("{prefix}{n}"))));
        let mut found = vec![0; tracks.len()];
        for (row, modes) in table.rows.iter_mut().zip(&modes) {
            let partners = self.matches(&tracks, modes, |_| 0.0);
            found.iter_mut().zip(&partners).for_each(|(found, mode)| *found += usize::from(mode.is_some()));
            let figures = |(track, mode): (&Sighting, &Option<usize>)| {
                mode.map(|at| [modes[at].frequency, modes[at].damping, mac(&track.shape, &modes[at].shape)])
            };
            let figures: Vec<Option<[f64; 3]>> = tracks.iter().zip(&partners).map(figures).collect();
            row.extend((0..3).flat_map(|at| figures.iter().map(move |of| Value::from(of.map(|of| of[at])))));
        }
        let mut summary =
            Table::new(["mode", "frequency", "damping", "found"].map(String::from).into_iter().chain(channels));
        for (at, (track, found)) in tracks.iter().zip(found).enumerate() {
            let shape: Vec<c64> = track.shape.iter().zip(&sizes).map(|(entry, size)| entry * size).collect();
            let figures = [track.frequency, track.damping, found as f64 / modes.len() as f64];
            let figures = figures.into_iter().chain(upright(&shape).into_iter().map(|entry| entry.re));
            summary.push([(at + 1).into()].into_iter().chain(figures.map(Value::from)));
        }
        Ok(Output::table(table).with_table("tracks", summary))
    }
}
