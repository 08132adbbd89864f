use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Label, Outline, Output, Problem, Progress, Result, Stage, Type, UserPath, Whole,
    Work, cores,
};
use shmake_data::{Table, Value};

use crate::damage::{Cases, HotSpot, Setting, hot_spots};
use crate::frame::{Frame, Mass, Spring, System, Water};
use crate::model::{self, Damping, MODE_COLUMNS, Model};
use crate::response::Load;
use crate::shapes::{Caisson, Jacket, Source, Stern, Tables, Tube};

/// A structure and its damage cases, solved for natural modes.
///
/// Give one of `frame`, `jacket`, `tube`, `stern` and `caisson`; `jacket: {}` takes all the defaults. It shows
/// as a table of `case`, the case's labels, `mode` and `frequency` (Hz). The tables `joints` and `members`
/// list what can be named, and `stresses` ranks the joints under the `design_load`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Structure {
    frame: Option<Tables>,
    jacket: Option<Jacket>,
    tube: Option<Tube>,
    stern: Option<Stern>,
    caisson: Option<Caisson>,
    /// Freedoms that are held, besides the fixed joints: `[5x, 5y, 5rz]`. `*` stands for any text.
    supports: Vec<Label>,
    /// Point masses.
    masses: Vec<PointMass>,
    /// Springs to the ground or between joints.
    springs: Vec<JointSpring>,
    /// Adds the mass of the water to submerged members, and lets waves act. A jacket always stands in water.
    water: Option<Water>,
    damping: Damping,
    /// The relative change of all stiffness per kelvin; the default is steel's.
    thermal: f64,
    cases: Cases,
    /// Loads, written as for `simulate-load`, under which the intact joints are ranked by stress. Each acts
    /// alone and statically; a sea acts as one regular wave of 1.86 times its significant height.
    design_load: Vec<Load>,
    /// How many modes of each case the table lists. Simulations choose their own.
    modes: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct PointMass {
    /// The joint.
    at: Label,
    /// In kilograms.
    mass: f64,
    /// About `x`, `y` and `z`, in kg m².
    #[serde(default)]
    inertia: [f64; 3],
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct JointSpring {
    /// A joint and a direction, such as `5z` or `5rx`. With `*` in the name, each joint that fits gets one.
    at: Label,
    /// The joint and direction at its other end; the ground unless given.
    to: Option<Label>,
    /// In N/m or N m/rad.
    stiffness: f64,
}

impl Default for Structure {
    fn default() -> Self {
        Structure {
            frame: None,
            jacket: None,
            tube: None,
            stern: None,
            caisson: None,
            supports: Vec::new(),
            masses: Vec::new(),
            springs: Vec::new(),
            water: None,
            damping: Damping::Ratio(0.02),
            thermal: -3.6e-4,
            cases: Cases::default(),
            design_load: Vec::new(),
            modes: 12,
        }
    }
}

impl Structure {
    fn sources(&self) -> Vec<&dyn Source> {
        fn erased(source: &Option<impl Source>) -> Option<&dyn Source> {
            source.as_ref().map(|source| source as _)
        }
        let all =
            [erased(&self.frame), erased(&self.jacket), erased(&self.tube), erased(&self.stern), erased(&self.caisson)];
        all.into_iter().flatten().collect()
    }

    fn intact(&self, cx: &dyn Context) -> Result<Frame> {
        let mut frame = self.sources()[0].frame(self.water.as_ref(), cx)?;
        frame.water = self.water;
        for (number, support) in self.supports.iter().enumerate() {
            let field = format!("supports.{number}");
            for place in frame.places(support).map_err(|problem| problem.field(&field))? {
                let mut moved = (0..6).filter(|&freedom| place.motion.weights[freedom] != 0.0);
                let (Some(freedom), None) = (moved.next(), moved.next()) else {
                    let problem = Problem::new(format!("`{}` is not one freedom of a joint", place.name));
                    return Err(problem.hint("hold it with a stiff spring instead").field(field).into());
                };
                frame.joints[place.motion.joint].fixed[freedom] = true;
            }
        }
        for (number, PointMass { at, mass, inertia }) in self.masses.iter().enumerate() {
            let joint = frame.joint(at).map_err(|problem| problem.field(format!("masses.{number}.at")))?;
            frame.masses.push(Mass { joint, mass: *mass, inertia: *inertia });
        }
        for (number, JointSpring { at, to, stiffness }) in self.springs.iter().enumerate() {
            let places =
                |text, end| frame.places(text).map_err(|problem| problem.field(format!("springs.{number}.{end}")));
            let to = to.as_ref().map(|to| places(to, "to")).transpose()?.map(|places| places[0].motion);
            let near = places(at, "at")?;
            frame.springs.extend(near.iter().map(|place| Spring { from: place.motion, to, stiffness: *stiffness }));
        }
        Ok(frame)
    }
}

impl Stage for Structure {
    fn about() -> About {
        About::new("structure", 2, &[], Type::Structure)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        const SHAPES: [&str; 5] = ["frame", "jacket", "tube", "stern", "caisson"];
        let given: Vec<&str> =
            SHAPES.into_iter().filter(|shape| check.given.iter().any(|given| given == shape)).collect();
        if given.len() != 1 {
            let problem =
                Problem::new("a structure needs exactly one of `frame`, `jacket`, `tube`, `stern` and `caisson`");
            let problem = problem.hint("for a generated shape with its defaults, write for instance `jacket: {}`");
            check.problem(problem.field(given.last().copied().unwrap_or("kind")));
        }
        self.sources().iter().for_each(|source| source.check(check));
        if self.jacket.is_some() {
            self.water.get_or_insert_default();
        }
        if self.caisson.is_some() {
            check.unused("water", "on the caisson, which has no members");
            check.unused("design_load", "on the caisson, which has no members");
        }
        if let Some(water) = &self.water {
            check.positive("water.depth", water.depth);
            check.positive("water.density", water.density);
            check.require(water.drag >= 0.0, "water.drag", "be 0 or more");
            check.require(water.inertia >= 1.0, "water.inertia", "be 1 or more");
        }
        for (number, lump) in self.masses.iter().enumerate() {
            let fits = lump.mass >= 0.0 && lump.inertia.iter().all(|&inertia| inertia >= 0.0);
            check.require(fits, &format!("masses.{number}"), "have no negative `mass` or `inertia`");
        }
        for (number, spring) in self.springs.iter().enumerate() {
            check.positive(&format!("springs.{number}.stiffness"), spring.stiffness);
            let one = spring.to.as_ref().is_none_or(|to| !to.contains('*') && *to != spring.at);
            check.require(one, &format!("springs.{number}.to"), "name one place, other than `at`");
        }
        match self.damping {
            Damping::Ratio(ratio) => {
                check.require((0.0..=1.0).contains(&ratio), "damping.ratio", "be from 0 to 1, such as 0.02")
            }
            Damping::Rayleigh(both) => {
                check.require(both.iter().all(|&x| x >= 0.0), "damping.rayleigh", "be 0 or more")
            }
        }
        check.require(self.thermal.abs() <= 0.05, "thermal", "be from -0.05 to 0.05");
        check.require((1..=1000).contains(&self.modes), "modes", "be from 1 to 1000");
        self.cases.check(check, self.caisson.is_some(), !self.design_load.is_empty());
        Load::check_all(&self.design_load, check, "design_load");
        Outline {
            columns: Some([self.cases.columns(), MODE_COLUMNS.map(String::from).into()].concat()),
            ..Outline::default()
        }
    }

    fn work(&self) -> Work<'_> {
        Work::Whole(self)
    }

    fn files(&self) -> Vec<&UserPath> {
        self.frame.iter().flat_map(Tables::files).collect()
    }
}

impl Whole for Structure {
    fn run(&self, _: &[Input], cx: &dyn Context) -> Result<Output> {
        let intact = self.intact(cx)?;
        let spots = match self.design_load[..] {
            [] => Vec::new(),
            _ => hot_spots(&System::new(&intact)?, &self.design_load, cx)?,
        };
        let cases = self.cases.apply(&intact, &Setting { caisson: self.caisson.as_ref(), hot_spots: &spots })?;
        let model =
            Model { intact, columns: self.cases.columns(), cases, damping: self.damping, thermal: self.thermal };
        let progress = Progress::new(model.cases.len(), cx);
        let spectra = cores::try_map(model.cases.len(), |case| {
            progress.step(|| {
                let system = System::new(&model.cases[case].frame)?;
                let omega = system.lowest(self.modes, "lower `modes`", cx)?.omega;
                if let Some(highest) = omega.last().filter(|_| case == 0).map(|omega| omega / TAU) {
                    system.doubt_mesh(
                        highest,
                        &format!("mode {} lies at {highest:.1} Hz", omega.len()),
                        "lower `modes`",
                        cx,
                    );
                }
                Ok(omega)
            })
        })?;
        let mut table = Table::new(model.columns.iter().map(String::as_str).chain(MODE_COLUMNS));
        for (labels, spectrum) in model.labels().iter().zip(spectra) {
            for (mode, omega) in (1..).zip(spectrum) {
                table.push(labels.iter().cloned().chain([Value::Int(mode), (omega / TAU).into()]));
            }
        }
        let frame = &model.intact;
        let output = Output::table(table).with_table("joints", joints(frame)).with_table("members", members(frame));
        let output = if spots.is_empty() { output } else { output.with_table("stresses", stresses(frame, &spots)) };
        Ok(output.with_bytes(model::EXTRA, model.to_bytes()))
    }
}

/// The joints, then the named points.
fn joints(frame: &Frame) -> Table {
    let mut table = Table::new(["joint", "x", "y", "z"]);
    let points = frame
        .points
        .iter()
        .map(|point| (&point.name, (frame.at(point.joint) + nalgebra::Vector3::from(point.offset)).into()));
    for (name, at) in frame.joints.iter().map(|joint| (&joint.name, joint.at)).chain(points) {
        table.push([name.as_str().into()].into_iter().chain(at.map(Value::from)));
    }
    table
}

fn members(frame: &Frame) -> Table {
    let mut table = Table::new(["member", "from", "to", "length"]);
    for member in &frame.members {
        let [from, to] = member.ends.map(|end| frame.joints[end].name.as_str().into());
        table.push([member.name.as_str().into(), from, to, frame.span(member).norm().into()]);
    }
    table
}

fn stresses(frame: &Frame, spots: &[HotSpot]) -> Table {
    let mut table = Table::new(["hot_spot", "joint", "member", "angle", "stress"]);
    for (rank, spot) in (1..).zip(spots) {
        let (joint, member) = (frame.joints[spot.joint].name.as_str(), frame.members[spot.member].name.as_str());
        table.push([Value::Int(rank), joint.into(), member.into(), spot.angle.to_degrees().into(), spot.stress.into()]);
    }
    table
}
