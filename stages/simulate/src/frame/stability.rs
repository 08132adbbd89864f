//! Finds mechanisms from the geometry.
//!
//! Members are joined rigidly, so a frame can move without straining only as rigid pieces. That is a
//! small, well-scaled problem; a test on the pivots of the stiffness could not tell it from a slender frame.

use nalgebra::Vector3;
use petgraph::unionfind::UnionFind;
use shmake_core::{Problem, Result};
use shmake_eigen::{Mat, symmetric_eigen};

use super::{FREEDOMS, Frame, Motion, unsolved};

const MAX_PIECES: usize = 300;

pub fn check(frame: &Frame) -> Result<()> {
    let mut joined = UnionFind::<usize>::new(frame.joints.len());
    for member in &frame.members {
        joined.union(member.ends[0], member.ends[1]);
    }
    let roots = joined.into_labeling();
    let mut clamped = vec![false; roots.len()];
    roots.iter().zip(&frame.joints).for_each(|(&root, joint)| clamped[root] |= joint.fixed == [true; 6]);
    let loose: Vec<usize> = (0..roots.len()).filter(|&joint| roots[joint] == joint && !clamped[joint]).collect();
    let Some(&last) = loose.last() else { return Ok(()) };
    if loose.len() > MAX_PIECES {
        let name = &frame.joints[last].name;
        let message = format!("the frame falls into more than {MAX_PIECES} pieces, one of them at joint `{name}`");
        return Err(Problem::new(message).hint("join them with members").into());
    }
    let reach = (0..roots.len()).map(|joint| (frame.at(joint) - frame.at(roots[joint])).norm()).fold(1e-3, f64::max);
    // A motion in terms of its piece's translations and of its rotations times `reach`.
    let rigid = |motion: &Motion| -> Vec<(usize, f64)> {
        let root = roots[motion.joint];
        let Ok(piece) = loose.binary_search(&root) else { return Vec::new() };
        let [along, about] = [0, 3].map(|at| Vector3::from_column_slice(&motion.weights[at..at + 3]));
        let turn = ((frame.at(motion.joint) - frame.at(root)).cross(&along) + about) / reach;
        (6 * piece..).zip(along.iter().chain(&turn).copied()).collect()
    };
    let freedoms = || (0..6 * roots.len()).map(|at| (at / 6, at % 6));
    let supports = freedoms().filter(|&(joint, freedom)| frame.joints[joint].fixed[freedom]);
    let springs = frame.springs.iter().map(|spring| (spring.from, spring.to));
    let mut restraint = Mat::<f64>::zeros(6 * loose.len(), 6 * loose.len());
    for (from, to) in supports.map(|(joint, freedom)| (Motion::freedom(joint, freedom), None)).chain(springs) {
        let far = to.iter().flat_map(rigid).map(|(at, weight)| (at, -weight));
        let terms: Vec<(usize, f64)> = rigid(&from).into_iter().chain(far).collect();
        let square: f64 = terms.iter().map(|term| term.1 * term.1).sum();
        for &(i, a) in &terms {
            terms.iter().for_each(|&(j, b)| restraint[(i, j)] += a * b / square);
        }
    }
    let (values, ways) = symmetric_eigen(restraint.as_ref()).map_err(|failure| unsolved(failure, ""))?;
    if values[0] > 1e-10 {
        return Ok(());
    }
    let travel = |&(joint, freedom): &(usize, usize)| {
        let sum: f64 = rigid(&Motion::freedom(joint, freedom)).iter().map(|&(at, weight)| weight * ways[(at, 0)]).sum();
        sum.abs() * if freedom < 3 { 1.0 } else { 0.1 * reach }
    };
    let (joint, freedom) = freedoms().max_by(|a, b| travel(a).total_cmp(&travel(b))).expect("a piece has a joint");
    let name = &frame.joints[joint].name;
    let message = format!(
        "the frame is a mechanism: joint `{name}` can move in `{}` without straining anything",
        FREEDOMS[freedom]
    );
    let hint = match frame.members.iter().any(|member| member.ends.contains(&joint)) {
        true => "hold that part under `fixed` in the joints' table, or with `supports` or `springs`",
        false => "no member ends at that joint; connect it, fix it or remove it",
    };
    Err(Problem::new(message).hint(hint).into())
}
