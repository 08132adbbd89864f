use nalgebra::Matrix4;
use shmake_data::Value;

use super::*;
use crate::damage::fracture;
use crate::frame::{Material, Section};

/// The eigenvalue, just below the intact one's `root`, of a cantilever of unit length and bending stiffness
/// with a hinge of this `compliance` at `place`. It carries (w, w', w'', w''') from the root to the free end.
fn hinged_root(root: f64, place: f64, compliance: f64) -> f64 {
    bisect(0.8 * root, root, |beta| {
        let field = |length: f64| {
            let x = beta * length;
            let krylov = [x.cosh() + x.cos(), x.sinh() + x.sin(), x.cosh() - x.cos(), x.sinh() - x.sin()];
            Matrix4::from_fn(|i, j| krylov[(j + 4 - i) % 4] / 2.0 * beta.powi(i as i32 - j as i32))
        };
        let mut hinge = Matrix4::identity();
        hinge[(1, 2)] = compliance;
        (field(1.0 - place) * hinge * field(place)).fixed_view::<2, 2>(2, 2).determinant()
    })
}

/// The reference takes the hinge from Ostachowicz and Krawczuk's polynomial, a fit to other stress intensities
/// than the solver's, times `1 - ν²` for plane strain.
#[test]
fn a_cracked_cantilever_drops_in_frequency_as_the_analytical_solution_does() {
    let (length, height) = (1.0, 0.02);
    let rig = Rig::member([0.6, 0.8, 0.0], ["true", ""], 0.0, ["width,height", "0.3,0.02"]);
    for (place, share) in [(0.0, 0.2), (0.13, 0.3), (0.37, 0.4), (0.6, 0.5)] {
        let crack = format!("{{crack: {{at: {{member: m, along: {place}}}, depth: {}}}}}", share * height);
        let cases = format!("cases: {{a: {{}}, b: {{damage: {crack}}}}}");
        let found = rig.frequencies(&format!("{FRAME}, elements_per_member: 12, beam: euler}}, modes: 2, {cases}"));
        let terms = [0.6384, -1.035, 3.7201, -5.1773, 7.553, -7.332, 2.4909];
        let polynomial = terms.iter().rev().fold(0.0, |sum, term| sum * share + term);
        let compliance = 6.0 * PI * share * share * polynomial * height / length * (1.0 - 0.09);
        // The second mode of this wide bar is the first across its width.
        let root = CANTILEVER_ROOTS[0];
        assert_near(1.0 - found[2] / found[0], 1.0 - (hinged_root(root, place, compliance) / root).powi(2), 0.05);
    }
}

#[test]
fn a_crack_inside_an_element_acts_as_the_hinge_that_its_compliance_makes() {
    let rig = Rig::member([1.0, 0.0, 0.0], ["true", ""], 0.0, ["width,height", "0.5,0.01"]);
    let section = Section::rectangle(Material::STEEL, 0.5, 0.01);
    let hinge = fracture::crack(&section, 0.0, Some(0.005), None).unwrap()[(1, 1)] * YOUNG * section.inertia[0];
    let cases = "cases: {b: {damage: {crack: {at: {near: [0.33, 0, 0]}, depth: 0.005}}}}";
    let found = rig.frequencies(&format!("{FRAME}, elements_per_member: 20, beam: euler}}, {cases}"));
    for root in CANTILEVER_ROOTS {
        assert_among(
            &found,
            bending(hinged_root(root, 0.33, hinge), 1.0, section.inertia[0], DENSITY * section.area),
            1e-4,
        );
    }
}

#[test]
fn small_cracks_in_a_tube_release_the_energy_of_the_classical_solutions() {
    let section = Section::tube(Material::STEEL, 2.0, 0.1);
    let axial = |depth, length| fracture::crack(&section, 0.0, depth, length).unwrap()[(0, 0)] * section.area.powi(2);
    // Griffith's crack of half-length a through a plate of thickness t: 2 π a² t / E.
    assert_near(axial(Some(0.1), Some(0.02)), 2.0 * PI * 1e-4 * 0.1 / YOUNG, 3e-3);
    // Half of Sneddon's penny, 8 (1 - ν²) a³ / 3E. A free surface raises the intensity by 4 to 14 %.
    let raised = axial(Some(0.005), None) / (8.0 * 0.91 * 0.005_f64.powi(3) / (3.0 * YOUNG));
    assert!((1.04_f64.powi(2)..1.14_f64.powi(2)).contains(&raised), "{raised}");
}

#[test]
fn a_small_pit_softens_a_member_by_the_volume_that_it_removes() {
    let section = Section::tube(Material::STEEL, 1.2, 0.035);
    let (compliance, volume) = fracture::pit(&section, 0.0, 0.065, 0.015).unwrap();
    assert_near(volume, PI * 0.015 / 6.0 * (3.0 * 0.0325_f64.powi(2) + 0.015_f64.powi(2)), 1e-9);
    assert_near(compliance[(0, 0)], volume / (YOUNG * section.area.powi(2)), 0.02);
}

#[test]
fn a_loss_of_stiffness_everywhere_lowers_every_frequency_by_its_root() {
    let found =
        Rig::default().frequencies("tube: {}, cases: {a: {}, b: {damage: {loss: {members: '*', share: 0.19}}}}");
    (0..12).for_each(|mode| assert_near(found[12 + mode], 0.9 * found[mode], 1e-7));
}

#[test]
fn scour_lengthens_a_pile() {
    let (rig, (area, inertia)) =
        (Rig::member([0.0, 0.0, 10.0], ["true", ""], 0.0, ["diameter,thickness", "0.5,0.02"]), tube(0.5, 0.02));
    let cases = "cases: {scoured: {damage: {scour: {depth: 2}}}}";
    let found = rig.frequencies(&format!("{FRAME}, elements_per_member: 8, beam: euler}}, {cases}"));
    assert_near(found[0], bending(CANTILEVER_ROOTS[0], 12.0, inertia, DENSITY * area), 1e-5);
}

#[test]
fn small_damages_add_up_and_a_sweep_makes_a_case_of_each_size() {
    let crack = "{crack: {at: {hot_spot: 1}, length: [0.02, 0.04]}}";
    let pit = "{pit: {at: {member: 1-2, along: 0.5}, diameter: 0.02, depth: 0.004}}";
    let solved = Rig::default().structure(&format!(
        "tube: {{}}, modes: 1, design_load: {{sine: {{at: topx, peak: 1, frequency: 1}}}},
         cases: {{intact: {{}}, crack: {{damage: {crack}}}, pit: {{damage: {pit}}}, both: {{damage: [{crack}, {pit}]}}}}"
    ));
    let table = solved.unwrap().data.table(None).unwrap();
    let names = ["both-0.02", "both-0.04", "crack-0.02", "crack-0.04", "intact", "pit"];
    assert!(table.column("case").unwrap().eq(&names.map(Value::from)), "{table:?}");
    assert_eq!(numbers(&table, "size")[..5], [0.02, 0.04, 0.02, 0.04, 0.0]);
    let hertz = numbers(&table, "frequency");
    let drop = |case: usize| hertz[4] - hertz[case];
    assert!(drop(3) > 3.0 * drop(2) && drop(2) > 0.0 && drop(5) > 0.0, "{hertz:?}");
    assert_near(drop(0), drop(2) + drop(5), 0.01);
}
