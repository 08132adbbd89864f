//! Cuts members into elements and assembles the sparse matrices.

use std::f64::consts::PI;

use nalgebra::Vector3;
use shmake_core::{Context, Error, Problem, Result};
use shmake_eigen::{Entry, Failure, Mat, Modes, Pencil};

use super::{Beam, FREEDOMS, Flaw, Frame, Motion, Water, stability};

const MAX_FREEDOMS: usize = 300_000;

pub struct Element {
    pub member: usize,
    /// The joints come first among the nodes, in their order.
    pub nodes: [usize; 2],
    /// The matrix row of each freedom of both nodes, unless it is fixed.
    pub rows: [Option<usize>; 12],
    pub start: Vector3<f64>,
    pub beam: Beam,
}

impl Element {
    /// The point `x` metres along the element.
    pub fn at(&self, x: f64) -> Vector3<f64> {
        self.start + self.beam.axes.row(0).transpose() * x
    }

    /// The stretch between the sea bed and the surface, in metres along the element.
    pub fn wet(&self, water: &Water) -> Option<[f64; 2]> {
        let (z, rise, length) = (self.start.z, self.beam.axes[(0, 2)], self.beam.length);
        if rise.abs() < 1e-9 {
            return (-water.depth - 1e-6..-1e-6).contains(&z).then_some([0.0, length]);
        }
        let [bed, surface] = [-water.depth, 0.0].map(|level| ((level - z) / rise).clamp(0.0, length));
        ((bed - surface).abs() > 1e-9 * length).then_some([bed.min(surface), bed.max(surface)])
    }
}

pub struct System<'a> {
    pub frame: &'a Frame,
    pub elements: Vec<Element>,
    pub pencil: Pencil,
    /// Per node and freedom.
    rows: Vec<Option<usize>>,
}

impl<'a> System<'a> {
    pub fn new(frame: &'a Frame) -> Result<System<'a>> {
        let pieces = frame.elements_per_member;
        let freedoms = 6 * (frame.joints.len() + frame.members.len() * (pieces - 1));
        if freedoms > MAX_FREEDOMS {
            let message = format!("the frame has {freedoms} degrees of freedom, and the limit is {MAX_FREEDOMS}");
            return Err(Problem::new(message).hint("lower `elements_per_member`").into());
        }
        stability::check(frame)?;
        let fixed = frame.joints.iter().flat_map(|joint| joint.fixed).chain(std::iter::repeat(false));
        let mut free = 0..;
        let rows: Vec<Option<usize>> =
            fixed.take(freedoms).map(|fixed| if fixed { None } else { free.next() }).collect();
        if free.start == 0 {
            return Err(Problem::new("every joint is fixed, so nothing can move").hint("free a joint").into());
        }
        let elements = cut(frame, &rows);
        let entries = entries(frame, &elements, &rows);
        if entries.iter().all(|entry| entry.mass == 0.0) {
            let problem = Problem::new("the frame has no mass that can move, and so no modes");
            return Err(problem.hint("give its sections a `density`, or add `masses` at free joints").into());
        }
        match Pencil::new(free.start, entries) {
            Ok(pencil) => Ok(System { frame, elements, pencil, rows }),
            Err(Failure::Singular(row)) => {
                let at = rows.iter().position(|&other| other == Some(row)).expect("every row is some freedom's");
                let place = match frame.joints.get(at / 6) {
                    Some(joint) => format!("joint `{}`", joint.name),
                    None => format!("member `{}`", frame.members[(at / 6 - frame.joints.len()) / (pieces - 1)].name),
                };
                let message = format!("the stiffness in `{}` at {place} is lost in rounding", FREEDOMS[at % 6]);
                Err(Problem::new(message)
                    .hint("look there for a very short member, or a size in the wrong unit")
                    .into())
            }
            Err(failure) => Err(unsolved(failure, "lower `elements_per_member`")),
        }
    }

    /// The lowest `count` modes. `mend` tells the user how to ask for fewer.
    pub fn lowest(&self, count: usize, mend: &str, cx: &dyn Context) -> Result<Modes> {
        self.pencil.lowest(count, &|| cx.proceed().is_ok()).map_err(|failure| unsolved(failure, mend))
    }

    /// Cautions if an element is too long for waves of this frequency, which `what` reaches. `or` is another mend.
    pub fn doubt_mesh(&self, hertz: f64, what: &str, or: &str, cx: &dyn Context) {
        let coarsest = self.elements.iter().min_by(|a, b| a.beam.resolves().total_cmp(&b.beam.resolves()));
        if let Some(element) = coarsest.filter(|element| element.beam.resolves() < hertz) {
            let needed = (self.frame.elements_per_member as f64 * (hertz / element.beam.resolves()).sqrt()).ceil();
            cx.caution(&format!(
                "{what}, and the elements of member `{}` are too long for that; raise the structure's \
                 `elements_per_member` to {needed} or more, or {or}",
                self.frame.members[element.member].name
            ));
        }
    }

    /// A unit force for each motion, as `[row, motion]`.
    pub fn forces(&self, motions: &[Motion]) -> Mat<f64> {
        let mut forces = Mat::zeros(self.pencil.size(), motions.len());
        for (column, motion) in motions.iter().enumerate() {
            terms(motion, &self.rows).for_each(|(row, weight)| forces[(row, column)] = weight);
        }
        forces
    }

    /// The size of `motion` in each mode.
    pub fn in_modes(&self, motion: &Motion, modes: &Modes) -> Vec<f64> {
        let size = |mode| terms(motion, &self.rows).map(|(row, weight)| weight * modes.shapes[(row, mode)]).sum();
        (0..modes.omega.len()).map(size).collect()
    }
}

/// Says why the eigen-solver gave up. `mend` tells the user how to make the problem smaller.
pub fn unsolved(failure: Failure, mend: &str) -> Error {
    match failure {
        Failure::Stopped => Error::Interrupted,
        Failure::TooLarge => Problem::new("the frame and its modes would not fit in memory").hint(mend).into(),
        Failure::NoConvergence | Failure::Singular(_) => Problem::new("the frame's modes did not converge")
            .hint("look for members or springs whose stiffness is many orders of magnitude from the others'")
            .into(),
    }
}

fn terms(motion: &Motion, rows: &[Option<usize>]) -> impl Iterator<Item = (usize, f64)> {
    rows[6 * motion.joint..].iter().zip(motion.weights).filter_map(|(row, weight)| Some(((*row)?, weight)))
}

fn cut(frame: &Frame, rows: &[Option<usize>]) -> Vec<Element> {
    let pieces = frame.elements_per_member;
    let mut elements = Vec::with_capacity(frame.members.len() * pieces);
    for (number, member) in frame.members.iter().enumerate() {
        let step = frame.span(member) / pieces as f64;
        let length = step.norm();
        let node = |at: usize| match at {
            0 => member.ends[0],
            _ if at == pieces => member.ends[1],
            _ => frame.joints.len() + number * (pieces - 1) + at - 1,
        };
        for piece in 0..pieces {
            let flaws = (member.flaws.iter())
                .filter(|flaw| ((flaw.distance / length) as usize).min(pieces - 1) == piece)
                .map(|flaw| Flaw { distance: (flaw.distance - piece as f64 * length).clamp(0.0, length), ..*flaw });
            let nodes = [node(piece), node(piece + 1)];
            elements.push(Element {
                member: number,
                nodes,
                rows: std::array::from_fn(|at| rows[6 * nodes[at / 6] + at % 6]),
                start: frame.at(member.ends[0]) + step * piece as f64,
                beam: Beam::new(step, member.up.into(), member.section, frame.theory, flaws.collect()),
            });
        }
    }
    elements
}

fn entries(frame: &Frame, elements: &[Element], rows: &[Option<usize>]) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(144 * elements.len() + rows.len());
    let mut add = |row: Option<usize>, column: Option<usize>, stiffness, mass| {
        let place = row.zip(column);
        entries.extend(place.map(|(row, column)| Entry { row: row as u32, column: column as u32, stiffness, mass }));
    };
    for element in elements {
        let displaced = PI / 4.0 * element.beam.section.breadth().powi(2);
        let wet = (frame.water.as_ref())
            .and_then(|water| Some((element.wet(water)?, water.density * (water.inertia - 1.0) * displaced)));
        let (stiffness, mass) = (element.beam.stiffness(), element.beam.mass(wet));
        for (i, j) in (0..144).map(|at| (at % 12, at / 12)) {
            let upper = (i.min(j), i.max(j));
            add(element.rows[i], element.rows[j], stiffness[upper], mass[upper]);
        }
    }
    for lump in &frame.masses {
        for (&row, mass) in rows[6 * lump.joint..].iter().zip([[lump.mass; 3], lump.inertia].concat()) {
            add(row, row, 0.0, mass);
        }
    }
    for spring in &frame.springs {
        let far = spring.to.iter().flat_map(|to| terms(to, rows)).map(|(row, weight)| (row, -weight));
        let stretch: Vec<(usize, f64)> = terms(&spring.from, rows).chain(far).filter(|term| term.1 != 0.0).collect();
        for &(row, a) in &stretch {
            stretch.iter().for_each(|&(column, b)| add(Some(row), Some(column), a * b * spring.stiffness, 0.0));
        }
    }
    entries
}
