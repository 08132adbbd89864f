use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Kept, Label, Main, Outline, Output, Problem, Progress, Result, Stage, Type, Whole,
    Work, cores,
};
use shmake_data::{Axis, Layout, Part, Value};

use crate::frame::{Frame, Place, System};
use crate::model::{AREA, MODE_COLUMNS, Model, POINT, TRIAL};
use crate::response::{Basis, Load, Moment, Recipe, Sampling, Scatter, Sensor, Timeline, movable};

/// Modes are kept up to this multiple of the band. Residual vectors stand for the rest.
const MARGIN: f64 = 1.5;
const LEAST_MODES: usize = 6;
/// The most samples or frequency lines in one channel, and in all channels or modes of one record.
const MAX_LENGTH: f64 = 2e7;
const MAX_VALUES: f64 = 1e8;
const MAX_RECORDS: usize = 1_000_000;

/// Simulates a structure's accelerations under loads, by modal superposition.
///
/// It gives `repeats` records of each case, from time 0, with the case's labels and the column `trial`. Every
/// record draws its own sea, noise and scatter from its name, so adding cases or repeats changes no other.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SimulateLoad {
    /// One load, or a list of loads that act together.
    load: Vec<Load>,
    /// Joints or points, each with a direction: `[23x, 23y, 5rz]`. `*` stands for any text. They give m/s² or
    /// rad/s². `sea` gives the height of the water's surface at the origin, in metres.
    sensors: Vec<Label>,
    /// In hertz.
    rate: f64,
    /// In seconds.
    duration: f64,
    /// Records of each case, at each place that the load visits. With a `timeline`, records in all.
    #[serde(default = "once")]
    repeats: usize,
    /// Whether what lies above half the rate is filtered out before sampling, as a recorder does.
    #[serde(default = "yes")]
    anti_alias: bool,
    /// The highest frequency simulated, in hertz. The response is complete up to 0.8 of it, and the modes are
    /// chosen to match. Half the rate unless given; without `anti_alias`, twice the rate or more for a short load.
    band: Option<f64>,
    /// The RMS of the accelerometers' white noise, in their unit.
    #[serde(default)]
    noise: f64,
    /// The chance that an accelerometer is dead, clips or spikes in a record.
    #[serde(default)]
    faults: f64,
    #[serde(default)]
    scatter: Scatter,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeline: Option<Timeline>,
}

fn once() -> usize {
    1
}

fn yes() -> bool {
    true
}

impl SimulateLoad {
    fn sampling(&self) -> Sampling {
        let band = self.band.expect("the band is filled in when the stage is checked");
        Sampling { rate: self.rate, samples: (self.rate * self.duration).round() as usize, band }
    }

    fn last_columns(&self) -> Vec<&'static str> {
        [TRIAL].into_iter().chain(self.timeline.iter().flat_map(|_| Timeline::COLUMNS)).collect()
    }

    /// The cases that get records, in order, each with its moments if there is a timeline.
    fn periods(&self, model: &Model, cx: &dyn Context) -> Result<Vec<(usize, Option<Vec<Moment>>)>> {
        let Some(timeline) = &self.timeline else {
            return Ok((0..model.cases.len()).map(|case| (case, None)).collect());
        };
        if let Some(taken) = model.columns.iter().find(|column| Timeline::COLUMNS.contains(&column.as_str())) {
            let problem = Problem::new(format!("a timeline adds the column `{taken}`, which the cases already have"));
            return Err(problem.hint("rename the label").field("timeline").into());
        }
        let names: Vec<&str> = model.cases.iter().map(|case| &*case.labels[0]).collect();
        let periods = timeline.periods(&names, self.repeats, cx.seed())?;
        Ok(periods.into_iter().map(|(case, moments)| (case, Some(moments))).collect())
    }

    /// The most samples or lines that one signal takes while it is worked out.
    fn length(&self) -> f64 {
        let sampling = self.sampling();
        sampling.transient_period().max(Recipe::least_period(&self.load)) * sampling.rate.max(2.0 * sampling.band)
    }

    fn sensors(&self, frame: &Frame) -> Result<Vec<Sensor>> {
        let is_gauge = |name: &Label| **name == *Sensor::WAVE_GAUGE;
        let names: Vec<Label> = self.sensors.iter().filter(|name| !is_gauge(name)).cloned().collect();
        let places = |names| movable(frame, names).map_err(|problem| problem.field("sensors"));
        let mut sensors: Vec<Sensor> = places(&names)?.into_iter().map(Sensor::Accelerometer).collect();
        if let Some(at) = self.sensors.iter().position(is_gauge) {
            sensors.insert(places(&names[..at])?.len(), Sensor::WaveGauge);
        }
        Ok(sensors)
    }

    /// How many modes the band needs. The intact structure decides for all cases: if a mode near the limit
    /// counted in one case and not in another, a classifier could tell them apart by that alone.
    fn modes(&self, model: &Model, cx: &dyn Context) -> Result<usize> {
        let (system, band) = (System::new(&model.intact)?, self.sampling().band);
        if self.anti_alias {
            system.doubt_mesh(0.8 * band, &format!("the band reaches {band} Hz"), "lower `band`", cx);
        }
        Ok(system.pencil.count_below(TAU * MARGIN * band).max(LEAST_MODES))
    }

    /// Refuses what the structure cannot do or memory cannot hold.
    fn admit(&self, model: &Model, sensors: usize, modes: usize, records: usize) -> std::result::Result<(), Problem> {
        if model.damping.coefficient(1.0) == 0.0 && self.load.iter().any(|load| load.start().is_none()) {
            let problem = Problem::new("an undamped structure has no steady response to waves or white noise");
            return Err(problem.hint("give the structure some `damping`").field("load"));
        }
        // Under a sea, every mode has a force history of its own.
        let held = sensors + if self.load.iter().any(Load::is_sea) { modes } else { 0 };
        if held as f64 * self.length() > MAX_VALUES {
            let message = format!(
                "one record needs {held} signals of {:.0} values, more than {MAX_VALUES} in all",
                self.length()
            );
            return Err(Problem::new(message)
                .hint("lower `duration` or `band`, and raise `repeats`")
                .field("duration"));
        }
        if records > MAX_RECORDS {
            let problem = Problem::new(format!("this makes {records} records, and the limit is {MAX_RECORDS}"));
            return Err(problem.hint("lower `repeats`").field("repeats"));
        }
        Ok(())
    }

    /// Passes the true signals through the sensors.
    fn measure(&self, recipe: &Recipe, signals: Vec<Vec<f64>>, name: &str, cx: &dyn Context) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(signals.len() * recipe.sampling.samples);
        for (sensor, mut signal) in recipe.sensors.iter().zip(signals) {
            if let (Sensor::Accelerometer(place), true) = (sensor, self.noise + self.faults > 0.0) {
                self.scatter.measure(&mut signal, self.noise, self.faults, cx.seed().with(name).with(&place.name));
            }
            values.extend(signal.iter().map(|&x| x as f32));
        }
        if !values.iter().all(|x| x.is_finite()) {
            let problem = Problem::new(format!("the response in record `{name}` is too large to be stored"));
            return Err(problem.hint("check the units of the load and of the structure").field("load").into());
        }
        Ok(values)
    }
}

impl Stage for SimulateLoad {
    fn about() -> About {
        About::new("simulate-load", 1, &[Type::Structure], Type::Signals)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        let earlier = check.problems.len();
        check.positive("rate", self.rate);
        check.require(
            self.rate <= 0.0 || self.rate * self.duration >= 1.5,
            "duration",
            "be long enough for two samples",
        );
        check.positive("band", self.band.unwrap_or(1.0));
        Load::check_all(&self.load, check, "load");
        let reach = self.load.iter().map(Load::reach).fold(2.0 * self.rate, f64::max);
        let band = *self.band.get_or_insert(if self.anti_alias { self.rate / 2.0 } else { reach });
        if check.problems.len() == earlier {
            check.require(
                !self.anti_alias || band <= self.rate / 2.0,
                "band",
                "be at most half of `rate`, unless `anti_alias` is false",
            );
            let rule = format!("be shorter, or `rate` and `band` lower: a channel is limited to {MAX_LENGTH} values");
            check.require(self.length() <= MAX_LENGTH, "duration", &rule);
        }
        for (load, field) in self.load.iter().zip(Load::fields(&self.load, "load")) {
            check.require(
                load.start().is_none_or(|start| start < self.duration),
                &format!("{field}.start"),
                "be less than `duration`",
            );
            if let Load::Sine { frequency, .. } = load {
                check.require(
                    *frequency < band,
                    &format!("{field}.frequency"),
                    &format!("lie in the band, below {band} Hz"),
                );
            }
        }
        let roving = self.load.iter().filter(|load| load.roves()).count();
        check.require(
            !self.load.is_empty() && roving < 2,
            "load",
            "hold a load, and at most one that visits several places",
        );
        check.require(!self.sensors.is_empty(), "sensors", "name a sensor");
        check.distinct("sensors", &self.sensors);
        let gauged = self.sensors.iter().any(|name| **name == *Sensor::WAVE_GAUGE);
        check.require(
            !gauged || self.load.iter().any(Load::is_sea),
            "sensors",
            "not hold `sea` when there are no waves",
        );
        check.require((1..=MAX_RECORDS).contains(&self.repeats), "repeats", &format!("be from 1 to {MAX_RECORDS}"));
        check.require(self.noise >= 0.0, "noise", "be 0 or more");
        check.require((0.0..=1.0).contains(&self.faults), "faults", "be a share from 0 to 1");
        self.scatter.check(check, &self.load, self.noise);
        if let Some(timeline) = &self.timeline {
            timeline.check(check);
            check.require(roving == 0, "timeline", "be left out when a load visits several places");
        }
        // Whether the places of a roving load have areas is known only to the structure.
        let labels = check.input.columns.clone().filter(|_| roving == 0).map(|mut columns| {
            columns.retain(|column| !MODE_COLUMNS.contains(&column.as_str()));
            columns
        });
        Outline {
            channels: (!self.sensors.iter().any(|name| name.contains('*'))).then_some(self.sensors.len()),
            samples: Some(self.sampling().samples).filter(|&samples| samples > 0),
            ..Outline::records(labels).with_columns(&self.last_columns())
        }
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn is_random(&self) -> bool {
        self.noise + self.faults > 0.0
            || self.scatter != Scatter::default()
            || self.timeline.is_some()
            || self.load.iter().any(|load| load.start().is_none())
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        let record = 32.0 * self.length() * self.sensors.len() as f64;
        (300 << 20) + 3 * input_bytes + record.min(32.0 * MAX_VALUES) as u64
    }
}

impl Whole for SimulateLoad {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let model = Model::read(&inputs[0].data)?;
        let sensors = self.sensors(&model.intact)?;
        let mut places: Vec<Vec<Place>> = Vec::new();
        for (load, field) in self.load.iter().zip(Load::fields(&self.load, "load")) {
            load.is_sea().then(|| load.water(&model.intact, &field)).transpose()?;
            places.push(load.places(&model.intact, &field)?);
        }
        let loaded: Vec<&Place> = places.iter().flatten().collect();
        let tour: &[Place] = self.load.iter().position(Load::roves).map_or(&[], |roving| &places[roving]);
        let in_areas = tour.iter().any(|place| place.area.is_some());
        let per_case = tour.len().max(1) * self.repeats;
        let modes = self.modes(&model, cx)?;
        let records = if self.timeline.is_some() { per_case } else { per_case * model.cases.len() };
        self.admit(&model, sensors.len(), modes, records)?;
        let periods = self.periods(&model, cx)?;

        let added = [(!tour.is_empty()).then_some(POINT), in_areas.then_some(AREA)];
        let added = added.into_iter().flatten().chain(self.last_columns());
        let layout = Layout {
            channels: sensors.iter().map(Sensor::channel).collect(),
            axis: Axis::Time { rate: self.rate },
            labels: model.columns.iter().cloned().chain(added.map(String::from)).collect(),
        };
        let recipe = Recipe {
            model: &model,
            loads: &self.load,
            sensors: &sensors,
            sampling: self.sampling(),
            scatter: self.scatter,
        };
        // A stage that is not random has no seed, and draws only what it multiplies by zero.
        let seed = if self.is_random() { cx.seed() } else { shmake_core::Seed::new(0, 0, "") };
        let (labels, progress) = (model.labels(), Progress::new(records, cx));
        let kept: Vec<Vec<Kept>> = cores::try_map(periods.len(), |period| {
            let (case, moments) = (periods[period].0, periods[period].1.as_deref());
            let basis = Basis::new(System::new(&model.cases[case].frame)?, modes, &sensors, &loaded, cx)?;
            if basis.first_mode().is_some_and(|omega| omega > TAU * self.rate / 2.0) {
                cx.caution("the structure's first mode lies above half the sampling rate, so the records resolve none of its modes");
            }
            let record = |at: usize| {
                let moment = moments.map(|moments| moments[at]);
                let (stop, trial) = (at / self.repeats, moment.map_or(at % self.repeats + 1, |moment| moment.trial));
                let mut labels = labels[case].clone();
                let mut name = labels[0].to_string();
                if let Some(place) = tour.get(stop) {
                    name = format!("{name}/{}", place.name);
                    labels.push(place.name.as_str().into());
                    labels.extend(in_areas.then(|| Value::from(place.area)));
                }
                name = format!("{name}/{trial}");
                labels.push(trial.into());
                labels.extend(moment.iter().flat_map(|moment| [moment.day.into(), moment.temperature.into()]));
                let at: Vec<Option<&Place>> = places.iter().map(|places| places.get(stop).or(places.first())).collect();
                let warming = moment.map_or(0.0, |moment| moment.warming);
                let signals = recipe.record(&basis, &at, warming, seed.with(&name), cx)?;
                let values = self.measure(&recipe, signals, &name, cx)?;
                cx.keep(&Part::whole(name, layout.clone(), labels, values))
            };
            cores::try_map(moments.map_or(per_case, <[_]>::len), |at| progress.step(|| record(at)))
        })?;
        Ok(Output::new(Main::Signals(kept.concat())))
    }
}
