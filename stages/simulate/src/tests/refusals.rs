use super::*;

const JOINTS: &str = "joint,x,y,z,fixed\nfoot,0,0,0,true\nknee,0,0,2,false\nhand,1,0,2,false\n";
const MEMBERS: &str = "member,from,to,section\npost,foot,knee,pipe\narm,knee,hand,pipe\n";
const SECTIONS: &str =
    "section,youngs_modulus,shear_modulus,density,diameter,thickness\npipe,2e11,8e10,7850,0.1,0.005\n";

#[track_caller]
fn assert_refused<T>(result: Result<T, String>, phrase: &str) {
    let message = result.err().unwrap_or_else(|| panic!("it was accepted, and should have said: {phrase}"));
    assert!(message.contains(phrase), "{message}\nshould say: {phrase}");
}

#[test]
fn a_slip_in_a_table_is_named_with_its_file_and_line() {
    for (from, to, phrase) in [
        ("0,0,0,true", "0,0,0,false", "the frame is a mechanism"),
        ("0,0,0,true", "0,0,0,x y z rx ry", "mechanism: joint `hand` can move in `y`"),
        ("arm,knee,hand,pipe\n", "", "joint `hand` can move in"),
        ("hand,1,0,2", "hand,0,0,2", "members.csv:3: member `arm` has no length: its joints `knee` and `hand`"),
        ("knee,hand", "knee,knee", "members.csv:3: member `arm` has no length"),
        ("knee,hand", "knee,hnad", "members.csv:3: member `arm` names the unknown joint `hnad`; did you mean `hand`?"),
        ("hand,pipe", "hand,tube", "members.csv:3: member `arm` names the unknown section `tube`"),
        ("hand,1", "knee,1", "joints.csv:4: joint `knee` is also on line 3"),
        ("hand,1", "hand,1 m", "joints.csv:4: `x` must be a number"),
        ("hand,1", "hand,", "joints.csv:4: joint `hand` has no `x`"),
        ("true", "maybe", "joints.csv:2: joint `foot` has `maybe` under `fixed`"),
        ("0.005", "5", "sections.csv:2: section `pipe` has a `thickness` of more than half"),
        ("2e11", "0", "sections.csv:2: section `pipe` must have a `youngs_modulus` above 0"),
        ("diameter", "radius", "sections.csv:2: section `pipe` must have exactly one shape"),
        ("from,to", "start,end", "members.csv: the header has no column `from`"),
        ("member,", "beam,", "members.csv: no row is a header"),
        ("thickness", "wall", "no column `thickness`; if one of `wall` is the wall"),
        ("shear_modulus", "G", "section `pipe` has neither `poisson` nor `shear_modulus`"),
        ("diameter", "diameter [in]", "the unit in the heading `diameter [in]` is not known; use one of `m`"),
        ("thickness", "diameter [mm]", "two columns give `diameter`"),
        ("7850", "0", "no mass"),
        ("2e11", "1e308", "is lost in rounding"),
    ] {
        let [joints, members, sections] = [JOINTS, MEMBERS, SECTIONS].map(|table| table.replace(from, to));
        assert_refused(Rig::with_tables(&joints, &members, &sections).structure(&format!("{FRAME}}}")), phrase);
    }
}

#[test]
fn tables_are_read_as_a_spreadsheet_saves_them() {
    let saved = |table: &str| {
        format!("\u{feff}My frame\r\n{}", table.replace(',', ";").replace('.', ",").replace('\n', "\r\n"))
    };
    let plain = Rig::with_tables(JOINTS, MEMBERS, SECTIONS).frequencies(&format!("{FRAME}}}"));
    let rig = Rig::with_tables(&saved(&JOINTS.replace("true", "TRUE")), &saved(MEMBERS), &saved(SECTIONS));
    assert_eq!(rig.frequencies(&format!("{FRAME}}}")), plain);
}

#[test]
fn headings_may_name_their_units() {
    let joints = "Joint,X [mm],Y [mm],Z (cm),Fixed\nfoot,0,0,0,true\nknee,0,0,200,\nhand,1000,0,200,\n";
    let sections = "Section,Young's modulus (GPa),Shear modulus [N/mm²],Density [t/m^3],Diameter [cm],Thickness [mm]
pipe,200,80000,7.85,10,5\n";
    let [plain, converted] = [[JOINTS, SECTIONS], [joints, sections]]
        .map(|[joints, sections]| Rig::with_tables(joints, MEMBERS, sections).frequencies(&format!("{FRAME}}}")));
    assert!(misfit(&converted, &plain) < 1e-9, "{converted:?} and {plain:?}");
}

#[test]
fn a_likely_slip_that_can_still_be_solved_gets_a_caution() {
    let cautions = |from: &str, to: &str, modes: usize| {
        let [joints, members, sections] = [JOINTS, MEMBERS, SECTIONS].map(|table| table.replace(from, to));
        let rig = Rig::with_tables(&joints, &members, &sections);
        rig.structure(&format!("{FRAME}}}, modes: {modes}")).unwrap();
        rig.0.cautions.lock().unwrap().join("\n")
    };
    assert_eq!(cautions("pipe", "pipe", 4), "");
    for (from, to, phrase) in [
        ("2e11,8e10", "2e5,8e4", "member `post` is softer than rubber"),
        ("7850", "7.85", "member `post` weighs only 7.85 kg/m³"),
        ("0.1,0.005", "100,5", "member `post` is 100.0 m thick"),
        (",2,false", ",2000,false", "member `post` is 2000.0 m long"),
        ("arm,", "twin,hand,knee,pipe\narm,", "member `arm` joins the same joints as member `twin`"),
        ("to,section", "to,section,roll", "`frame.members` has columns that are not read: `roll`"),
    ] {
        assert!(cautions(from, to, 1).contains(phrase), "{}\nshould say: {phrase}", cautions(from, to, 1));
    }
    assert!(cautions("pipe", "pipe", 20).contains("the elements of member `post` are too long"));
}

#[test]
fn a_slip_in_a_structure_names_the_culprit() {
    let rig = Rig::with_tables(JOINTS, MEMBERS, SECTIONS);
    let damage = |damage: &str| format!("cases: {{a: {{damage: {damage}}}}}");
    for (fields, phrase) in [
        ("masses: {at: head, mass: 1}".into(), "unknown joint `head`"),
        ("springs: {at: elbowx, stiffness: 1}".into(), "no joint or point `elbow`"),
        ("supports: [hand]".into(), "`hand` does not end in a direction"),
        ("jacket: {}".into(), "exactly one of"),
        (damage("{loss: {members: leg, share: 0.1}}"), "unknown member `leg`"),
        (damage("{crack: {at: {member: arm, joint: foot}, depth: 0.001}}"), "`arm` does not end at joint `foot`"),
        (damage("{crack: {at: {member: arm, along: 0}, length: 1}}"), "member `arm`: a crack 1 m long"),
        (damage("{pit: {at: {near: [5, 5, 5]}, diameter: 0.01, depth: 0.001}}"), "from the nearest member, `arm`"),
        (damage("{crack: {at: {hot_spot: 1}, depth: 0.001}}"), "give the structure a `design_load`"),
        (damage("{scour: {depth: 1, joints: [foot, foot]}}"), "lists `foot` twice"),
    ] {
        assert_refused(rig.structure(&format!("{FRAME}}}, {fields}")), phrase);
    }
    assert_refused(rig.structure("jacket: {bays: 50, elements_per_member: 1000}"), "the limit is 300000");
    let sweep = damage("{loss: {members: '*', share: {from: 0.001, to: 0.999, step: 0.001}}}");
    assert_refused(
        rig.structure(&format!(
            "jacket: {{bays: 50, piles: 4}}, springs: [{{at: '*x', stiffness: 1}}, {{at: '*y', stiffness: 1}}], {sweep}"
        )),
        "999 cases of",
    );
}

#[test]
fn a_slip_in_a_simulation_names_the_culprit() {
    let rig = Rig::with_tables(JOINTS, MEMBERS, SECTIONS);
    let sound = "load: {half-sine: {at: handz, peak: 1, length: 0.1}}, sensors: kneex, rate: 100, duration: 1";
    for (from, to, phrase) in [
        ("kneex", "hipx", "`hipx` is not on the structure, which has no joint or point `hip`"),
        ("kneex", "kneeq", "`kneeq` does not end in a direction"),
        ("kneex", "footx", "`footx` is held by a support"),
        ("kneex", "sea", "not hold `sea` when there are no waves"),
        ("handz", "99z", "`99z` is not on the structure"),
        ("half-sine: {at: handz, peak: 1, length: 0.1}", "waves: {height: 1, period: 5}", "stands in water"),
        ("duration: 1", "duration: 1e12", "a channel is limited"),
        ("duration: 1", "duration: 1, band: 80", "at most half of `rate`"),
        ("peak: 1", "peak: 1e300", "too large to be stored"),
    ] {
        assert_refused(rig.simulate(&format!("{FRAME}}}"), &sound.replace(from, to)), phrase);
    }
    let everywhere = sound.replace("handz", "P1.1n").replace("kneex", "['*x', '*y']");
    assert_refused(rig.simulate("stern: {}", &everywhere), "more than the limit of 1000");
}
