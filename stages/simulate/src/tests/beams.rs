use super::*;

/// Ends of members 3 m long: along each axis, both ways up, skew, and all but vertical.
const TIPS: [[f64; 3]; 7] =
    [[3., 0., 0.], [0., 3., 0.], [0., 0., 3.], [0., 0., -3.], [1., 2., 2.], [-2., 1., -2.], [1e-5, 0., 3.]];

#[test]
fn a_cantilever_bends_twists_and_stretches_as_in_closed_form_in_any_orientation() {
    let (area, iy, iz, torsion) = (0.01, 2e-5, 7e-6, 4e-6);
    for (tip, angle) in TIPS.into_iter().zip([0.0, 30.0, 90.0, 0.0, 17.0, -120.0, 45.0]) {
        let rig = Rig::member(tip, ["true", ""], angle, ["area,iy,iz,torsion", &format!("{area},{iy},{iz},{torsion}")]);
        let found = rig.frequencies(&format!("{FRAME}, elements_per_member: 40, beam: euler}}, modes: 14"));
        for (root, inertia) in CANTILEVER_ROOTS.into_iter().flat_map(|root| [(root, iy), (root, iz)]) {
            assert_among(&found, bending(root, 3.0, inertia, DENSITY * area), 1e-5);
        }
        assert_among(&found, (YOUNG / DENSITY).sqrt() / 12.0, 1e-4);
        assert_among(&found, (SHEAR * torsion / (DENSITY * (iy + iz))).sqrt() / 12.0, 1e-4);
    }
}

#[test]
fn a_stocky_pinned_beam_follows_timoshenkos_equation_in_any_orientation() {
    let (area, inertia, shear_area) = (0.05, 2e-3, 0.027);
    let shape = format!("{area},{inertia},{inertia},4e-3,{shear_area}");
    for tip in TIPS {
        let rig = Rig::member(tip, ["pinned"; 2], 0.0, ["area,iy,iz,torsion,shear_area", &shape]);
        // Weak springs keep it from spinning about its axis.
        let springs = ["rx", "ry", "rz"].map(|way| format!("{{at: root{way}, stiffness: 100}}")).join(", ");
        let found = rig.frequencies(&format!("{FRAME}, elements_per_member: 80}}, springs: [{springs}]"));
        for half_waves in [1.0, 2.0] {
            let (k, stiffness) = (half_waves * PI / 3.0, SHEAR * shear_area);
            let residual = |hertz: f64| {
                let inertial = DENSITY * (TAU * hertz).powi(2);
                (stiffness * k * k - inertial * area) * (YOUNG * inertia * k * k + stiffness - inertial * inertia)
                    - (stiffness * k).powi(2)
            };
            let slender = bending(half_waves * PI, 3.0, inertia, DENSITY * area);
            let exact = bisect(0.1 * slender, slender, residual);
            assert!(exact < 0.92 * slender, "shear must matter here");
            assert_among(&found, exact, 3e-4);
        }
    }
}

#[test]
fn a_rectangle_is_stiff_along_its_height_and_turns_with_its_angle() {
    for (angle, [side, up]) in [(0.0, [0.02, 0.06]), (90.0, [0.06, 0.02])] {
        let rig = Rig::member([2.0, 0.0, 0.0], ["true", ""], angle, ["width,height", "0.02,0.06"]);
        for (held, depth) in [("tipz", side), ("tipy", up)] {
            let found =
                rig.frequencies(&format!("{FRAME}, elements_per_member: 10, beam: euler}}, supports: [{held}]"));
            assert_among(&found, bending(CANTILEVER_ROOTS[0], 2.0, depth * depth / 12.0, DENSITY), 1e-5);
        }
    }
}

#[test]
fn a_mass_on_a_weightless_cantilever_has_the_static_stiffness() {
    let rig = Rig::with_tables(
        "joint,x,y,z,fixed\n1,0,0,0,true\n2,0,0,2,false\n",
        "member,from,to,section\n1,1,2,1\n",
        &format!("section,youngs_modulus,poisson,density,diameter,thickness\n1,{YOUNG},0.3,0,0.1,0.01\n"),
    );
    let found = rig.frequencies(&format!("{FRAME}, beam: euler}}, masses: {{at: 2, mass: 50}}"));
    let (area, inertia) = tube(0.1, 0.01);
    let [sway, bounce] = [3.0 * inertia / 8.0, area / 2.0].map(|stiffness| (YOUNG * stiffness / 50.0).sqrt() / TAU);
    assert!(misfit(&found, &[sway, sway, bounce]) < 1e-9, "{found:?}");
}

#[test]
fn a_spring_between_joints_couples_them() {
    let rig = Rig::with_tables(
        "joint,x,y,z,fixed\na,0,0,0,true\nb,0,0,2,\nc,1,0,2,y z rx ry rz\n",
        "member,from,to,section\n1,a,b,1\n",
        &format!("section,youngs_modulus,poisson,density,diameter\n1,{YOUNG},0.3,0,0.05\n"),
    );
    let stiffness = 3.0 * YOUNG * tube(0.05, 0.025).1 / 8.0;
    let found = rig.frequencies(&format!(
        "{FRAME}, beam: euler}}, masses: [{{at: b, mass: 5}}, {{at: c, mass: 5}}],
         springs: {{at: bx, to: cx, stiffness: {stiffness}}}"
    ));
    // Two equal masses on two equal springs in a row.
    for sign in [-1.0, 1.0] {
        assert_among(&found, (stiffness / 5.0 * (3.0 + sign * 5_f64.sqrt()) / 2.0).sqrt() / TAU, 1e-9);
    }
}

#[test]
fn the_sparse_solver_finds_what_the_dense_one_does_repeated_frequencies_included() {
    let solve = |modes| Rig::default().frequencies(&format!("jacket: {{bays: 2}}, modes: {modes}"));
    let (few, many) = (solve(30), solve(400));
    assert!(few.windows(2).any(|pair| pair[1] / pair[0] - 1.0 < 1e-8), "a square jacket has pairs");
    few.iter().zip(&many).for_each(|(&sparse, &dense)| assert_near(sparse, dense, 1e-7));
}

#[test]
fn the_caisson_has_the_papers_three_peaks_from_intact_to_fully_scoured() {
    let found = Rig::default().frequencies("caisson: {}, cases: {D0: {}, D7: {damage: {scour: {weight: 2350}}}}");
    let (intact, scoured) = found.split_at(6);
    for (high, low) in [(27.3, 25.9), (186.8, 183.6), (281.2, 279.8)] {
        assert_among(intact, high, 2e-3);
        assert_among(scoured, low, 2e-3);
    }
}
