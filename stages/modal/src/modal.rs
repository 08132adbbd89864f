use std::sync::Mutex;

use realfft::RealFftPlanner;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Output, PerRecord, Problem, Result, Stage, Type, Work, cores};
use shmake_data::{Part, Row, Table, Value};
use shmake_eigen::c64;

use crate::mode::{Mode, mac, mpc, pair, upright};
use crate::spectra::{HINT_REACH, Search, Spectra};
use crate::{efdd, ssi};

const MAX_CHANNELS: usize = 256;
const LEAST_SAMPLES: usize = 64;
const MAX_ORDER: usize = 200;
/// The most frequencies of a row in the table `spectrum`.
const CURVE_POINTS: usize = 512;

pub const ROWS: &str = "rows";
pub const SHAPES: &str = "shapes";
const SHAPE: &str = "shape_";
pub const MODE_COLUMNS: [&str; 6] = ["mode", "frequency", "damping", "quality", "mpc", "mac"];
pub const SHAPE_COLUMNS: [&str; 5] = ["mode", "channel", "real", "imaginary", "rms"];
const ROW_COLUMNS: [&str; 1] = ["modes"];
const CURVE_COLUMNS: [&str; 4] = ["frequency", "sv1", "sv2", "sv3"];
const POLE_COLUMNS: [&str; 4] = ["order", "frequency", "damping", "mode"];

/// Finds the modes in each row from its response alone, with no picking by hand.
///
/// The table has a line for each row and mode: the row's columns, `mode`, `frequency` (Hz), `damping` (a ratio),
/// `quality`, `mpc`, `mac` and a `shape_` column for each channel. Channels may differ in unit and size. Further
/// tables are `shapes`, `rows`, `spectrum` and, for `ssi-cov`, `poles`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Modal {
    #[serde(default)]
    method: Method,
    /// The lowest and highest frequency of a mode, in hertz. Up to 0.4 of the rate, if left out.
    band: Option<[f64; 2]>,
    /// Bands to pass over, such as a machine's tone: `[49.5, 50.5]`, or a list of such pairs.
    #[serde(default)]
    exclude: Vec<Vec<f64>>,
    /// Frequencies at which modes are expected, in hertz. Only the nearest mode within 5 % of each is kept, and
    /// weaker evidence is enough for it.
    #[serde(default)]
    near: Vec<f64>,
    /// A peak or pole with more damping than this is not a mode.
    #[serde(default = "tenth")]
    max_damping: f64,
    /// For `ssi-cov`: the limit on the model's order in each octave. Orders stop sooner where only noise is left.
    #[serde(default = "forty")]
    order: usize,
    /// For `ssi-cov`: the lags in past and future, at each octave's own rate. Set by the row's length, if left out.
    block_rows: Option<usize>,
    /// Keeps its plans for all records.
    #[serde(skip)]
    planner: Mutex<RealFftPlanner<f32>>,
}

fn tenth() -> f64 {
    0.1
}

fn forty() -> usize {
    40
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// The peaks of the singular values of the spectral matrix. It gives no damping.
    Fdd,
    /// Enhanced FDD: an oscillator is fitted to each peak.
    Efdd,
    /// Covariance-driven stochastic subspace identification. It is the best at close and heavily damped modes.
    #[default]
    SsiCov,
}

/// What a row's own column is called beside those of the tables.
fn row_column(name: &String) -> String {
    let own = [&MODE_COLUMNS[..], &SHAPE_COLUMNS, &ROW_COLUMNS, &CURVE_COLUMNS, &POLE_COLUMNS].concat();
    let bare = name.trim_start_matches("row_");
    let is_taken = own.contains(&bare) || bare.starts_with(SHAPE) || crate::track::is_own(bare);
    if is_taken { format!("row_{name}") } else { name.clone() }
}

impl Stage for Modal {
    fn about() -> About {
        About::new("modal", 1, &[Type::Signals], Type::Table)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        let is_ordered = |&[low, high]: &[f64; 2]| 0.0 <= low && low < high;
        check.require(self.band.iter().all(is_ordered), "band", "be a low frequency, then a higher one");
        // A lone pair is read as two lists of one.
        if self.exclude.len() == 2 && self.exclude.iter().all(|band| band.len() == 1) {
            self.exclude = vec![self.exclude.concat()];
        }
        let are_pairs = self.exclude.iter().all(|band| band.as_array().is_some_and(is_ordered));
        check.require(are_pairs, "exclude", "hold pairs of a low frequency and a higher one");
        let search = self.search(f64::INFINITY);
        let are_sought = self.near.iter().all(|&hint| hint > 0.0 && search.holds(hint));
        check.require(are_sought, "near", "lie above 0, within `band` and outside `exclude`");
        check.require(self.max_damping > 0.0 && self.max_damping <= 0.3, "max_damping", "be a ratio up to 0.3");
        check.require((6..=MAX_ORDER).contains(&self.order), "order", &format!("be from 6 to {MAX_ORDER}"));
        let fits = self.block_rows.is_none_or(|rows| (7..=MAX_ORDER).contains(&rows));
        check.require(fits, "block_rows", &format!("be from 7 to {MAX_ORDER}"));
        if self.method != Method::SsiCov {
            ["order", "block_rows"].iter().for_each(|field| check.unused(field, "unless `method` is `ssi-cov`"));
        }
        // The columns of the shapes are named after channels, which only the records know.
        Outline::default()
    }

    fn work(&self) -> Work<'_> {
        Work::Tables(self)
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        6 * input_bytes + (16 << 20)
    }
}

impl Modal {
    fn search(&self, rate: f64) -> Search {
        let band = self.band.map_or([0.0, 0.4 * rate], |[low, high]| [low, high.min(rate / 2.0)]);
        let excluded = self.exclude.iter().filter_map(|band| band.as_array().copied()).collect();
        Search { band, excluded, hints: self.near.clone(), max_damping: self.max_damping }
    }

    fn admit(&self, part: &Part, rate: f64) -> std::result::Result<(), Problem> {
        let (record, channels) = (&part.record, part.layout.channels.len());
        if self.band.is_some_and(|[low, _]| low >= rate / 2.0) {
            let problem = Problem::new(format!("`band` lies above {} Hz, which is half the rate", rate / 2.0));
            return Err(problem.hint("lower it, or check the records' `rate`").field("band"));
        }
        if channels > MAX_CHANNELS {
            let problem = Problem::new(format!("the input has {channels} channels, and the limit is {MAX_CHANNELS}"));
            return Err(problem.hint("keep fewer with a `select` stage").field("input"));
        }
        match part.rows.iter().map(|row| row.samples(&part.layout)).find(|&samples| samples < LEAST_SAMPLES) {
            Some(samples) => Err(Problem::new(format!("`{record}` has a row of only {samples} samples"))
                .hint(format!("modes need at least {LEAST_SAMPLES}; use longer windows, or leave the record out"))
                .field("input")),
            None => Ok(()),
        }
    }

    /// The modes that were asked for, rising.
    fn identify(&self, spectra: &Spectra, cx: &dyn Context) -> Result<ssi::Diagram> {
        let ssi::Diagram { mut modes, poles } = if self.method == Method::SsiCov {
            ssi::identify(spectra, ssi::Settings { order: self.order, block_rows: self.block_rows }, cx)?
        } else {
            let read = |found: efdd::Found| match self.method {
                Method::Fdd => Mode { line: found.top, ..found.mode },
                _ => found.mode,
            };
            ssi::Diagram { modes: efdd::identify(spectra, cx)?.into_iter().map(read).collect(), poles: Vec::new() }
        };
        let Search { hints, max_damping, .. } = &spectra.search;
        modes.retain(|mode| spectra.search.holds(mode.line) && mode.damping() <= *max_damping);
        if !hints.is_empty() {
            let apart = |hint: usize, mode: usize| (modes[mode].line / hints[hint] - 1.0).abs();
            let near = pair(hints.len(), modes.len(), |a, b| Some(apart(a, b)).filter(|&apart| apart <= HINT_REACH));
            if near.contains(&None) {
                cx.caution("in some rows, no mode was found within 5 % of a frequency in `near`");
            }
            modes = near.into_iter().flatten().map(|mode| modes[mode].clone()).collect();
        } else if modes.is_empty() {
            cx.caution("in some rows, no mode was found; the table `rows` says in which");
        }
        if self.method != Method::Fdd && modes.iter().any(|mode| mode.width < 0.5) {
            cx.caution(
                "some modes hardly decay within a row, so their damping is uncertain; use longer rows, or \
                 `exclude` the tones of machines",
            );
        }
        modes.sort_by(|a, b| a.line.total_cmp(&b.line));
        Ok(ssi::Diagram { modes, poles })
    }

    /// One row's lines of the main table and of `shapes`, `rows`, `spectrum` and `poles`, without the row's columns.
    fn describe(&self, part: &Part, row: &Row, rate: f64, cx: &dyn Context) -> Result<[Vec<Vec<Value>>; 5]> {
        let channels: Vec<&[f32]> = row.channels(&part.layout).collect();
        let spectra = Spectra::new(&channels, rate, &self.search(rate), &self.planner, cx)?;
        let ssi::Diagram { modes, poles } = self.identify(&spectra, cx)?;
        let hertz = |line: f64| Value::from(line * spectra.step);

        let (mut main, mut shapes) = (Vec::new(), Vec::new());
        for (at, mode) in modes.iter().enumerate() {
            let sized: Vec<c64> = mode.shape.iter().zip(&spectra.rms).map(|(entry, rms)| entry * rms).collect();
            let (number, shape) = (Value::from(at + 1), upright(&sized));
            let others = modes[..at].iter().chain(&modes[at + 1..]).map(|other| mac(&mode.shape, &other.shape));
            let damping = (self.method != Method::Fdd).then(|| mode.damping());
            let figures = [damping, Some(mode.quality), Some(mpc(&mode.shape)), others.reduce(f64::max)];
            let cells = [number.clone(), hertz(mode.line)].into_iter().chain(figures.map(Value::from));
            main.push(cells.chain(shape.iter().map(|entry| entry.re.into())).collect());
            for ((channel, entry), &rms) in part.layout.channels.iter().zip(&shape).zip(&spectra.rms) {
                shapes.push(vec![number.clone(), (*channel.name).into(), entry.re.into(), entry.im.into(), rms.into()]);
            }
        }
        let band = spectra.between(spectra.search.band[0], spectra.search.band[1]);
        let lines = band.clone().count();
        let width = lines.div_ceil(CURVE_POINTS).max(4).min(lines);
        let starts: Vec<usize> = band.step_by(width).take(lines / width).collect();
        let curves = starts.iter().zip(spectra.singular_values::<3>(&starts, width)).map(|(start, values)| {
            let line = *start as f64 + (width - 1) as f64 / 2.0;
            let is_known = |rank: usize| rank < channels.len() && !spectra.search.excludes(line);
            let density = |rank| is_known(rank).then(|| values[rank] / (lines as f64 * spectra.step)).into();
            [hertz(line)].into_iter().chain((0..3).map(density)).collect()
        });
        let poles = poles.iter().filter(|pole| spectra.search.holds(pole.line)).map(|pole| {
            let mode = modes.iter().position(|mode| Some(mode.line) == pole.mode).map(|at| at + 1);
            vec![pole.order.into(), hertz(pole.line), pole.damping.into(), mode.into()]
        });
        Ok([main, shapes, vec![vec![modes.len().into()]], curves.collect(), poles.collect()])
    }
}

impl PerRecord for Modal {
    fn run(&self, part: Part, cx: &dyn Context) -> Result<Output> {
        let rate = shmake_signal::rate(&part.layout)?;
        self.admit(&part, rate)?;
        let named: Vec<String> = part.layout.columns().iter().map(row_column).collect();
        let mut tables = [&MODE_COLUMNS[..], &SHAPE_COLUMNS, &ROW_COLUMNS, &CURVE_COLUMNS, &POLE_COLUMNS]
            .map(|own| Table::new(named.iter().map(String::as_str).chain(own.iter().copied())));
        tables[0].columns.extend(part.layout.channels.iter().map(|channel| format!("{SHAPE}{}", channel.name)));
        let described = cores::try_map(part.rows.len(), |at| self.describe(&part, &part.rows[at], rate, cx))?;
        for (row, described) in part.rows.iter().zip(described) {
            let cells = row.cells(&part.record);
            for (table, lines) in tables.iter_mut().zip(described) {
                lines.into_iter().for_each(|line| table.push(cells.iter().cloned().chain(line)));
            }
        }
        let [main, shapes, rows, spectrum, poles] = tables;
        let output = Output::table(main).with_table(SHAPES, shapes).with_table(ROWS, rows);
        let output = output.with_table("spectrum", spectrum);
        Ok(if self.method == Method::SsiCov { output.with_table("poles", poles) } else { output })
    }
}
