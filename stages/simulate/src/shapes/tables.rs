use std::collections::HashMap;

use nalgebra::{Rotation3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, UserPath};

use super::sheet::{ANGLE, AREA, Cells, DENSITY, Form, LENGTH, MODULUS, MOMENT, PLAIN, Result, Sheet};
use super::{Source, check_mesh};
use crate::frame::{FREEDOMS, Frame, Material, Member, Profile, Section, Theory, Water};

const JOINTS: Form =
    Form { required: &[("joint", PLAIN), ("x", LENGTH), ("y", LENGTH), ("z", LENGTH)], optional: &[("fixed", PLAIN)] };
const MEMBERS: Form = Form {
    required: &[("member", PLAIN), ("from", PLAIN), ("to", PLAIN), ("section", PLAIN)],
    optional: &[("angle", ANGLE)],
};
const SECTIONS: Form = Form {
    required: &[("section", PLAIN), ("youngs_modulus", MODULUS), ("density", DENSITY)],
    optional: &[
        ("shear_modulus", MODULUS),
        ("poisson", PLAIN),
        ("diameter", LENGTH),
        ("thickness", LENGTH),
        ("width", LENGTH),
        ("height", LENGTH),
        ("area", AREA),
        ("iy", MOMENT),
        ("iz", MOMENT),
        ("torsion", MOMENT),
        ("shear_area", AREA),
    ],
};

/// Your own frame, from three tables in delimited text or xlsx. Members are straight and rigidly joined, and `z`
/// points up. Units are SI unless a heading names its own, as in `diameter [mm]` or `Young's modulus (GPa)`.
/// Columns that are not named here are passed over, with a caution.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tables {
    /// The columns `joint`, `x`, `y`, `z` and, if any joint is held, `fixed`: `true`, `false`, `pinned`, or the
    /// freedoms that are held, such as `x y rz`.
    joints: UserPath,
    /// The columns `member`, `from`, `to` and `section`. A member's local `z` axis is upward, or along `x` if the
    /// member is vertical; a column `angle` turns it about the member, in degrees.
    members: UserPath,
    /// The columns `section`, `youngs_modulus`, `density`, and `shear_modulus` or `poisson`. Each row then gives
    /// `diameter` and `thickness` (none for a solid bar); or `width` (along local `y`) and `height`; or `area`,
    /// `iy`, `iz`, `torsion` and, if it is not 5/6 of the area, `shear_area`.
    sections: UserPath,
    /// How many equal elements each member is cut into.
    #[serde(default = "usual_mesh")]
    elements_per_member: usize,
    #[serde(default)]
    beam: Theory,
}

fn usual_mesh() -> usize {
    2
}

impl Tables {
    pub fn files(&self) -> [&UserPath; 3] {
        [&self.joints, &self.members, &self.sections]
    }
}

impl Source for Tables {
    fn check(&self, check: &mut Check) {
        check_mesh(check, "frame", self.elements_per_member);
    }

    fn frame(&self, _: Option<&Water>, cx: &dyn Context) -> shmake_core::Result<Frame> {
        let read = |path: &UserPath, field: &'static str, form: &Form| -> shmake_core::Result<Sheet> {
            let sheet = Sheet::read(path.text(), &cx.file(path)?, form).map_err(|problem| problem.field(field))?;
            if let Some(unread) = sheet.unread() {
                cx.caution(&format!(
                    "`{field}` has columns that are not read: {unread}; `shmake kinds structure` lists those that are"
                ));
            }
            Ok(sheet)
        };
        let joints = read(&self.joints, "frame.joints", &JOINTS)?;
        let members = read(&self.members, "frame.members", &MEMBERS)?;
        let sections = read(&self.sections, "frame.sections", &SECTIONS)?;

        let mut frame = Frame { elements_per_member: self.elements_per_member, theory: self.beam, ..Frame::default() };
        let added = joints.rows().try_for_each(|row| row.add_joint(&mut frame));
        added.map_err(|problem| problem.field("frame.joints"))?;
        let profiles: Result<Vec<Section>> = sections.rows().map(Cells::section).collect();
        let profiles = profiles.map_err(|problem| problem.field("frame.sections"))?;
        let reach = (0..frame.joints.len()).map(|joint| (frame.at(joint) - frame.at(0)).norm()).fold(0.0, f64::max);
        let added = members.rows().try_for_each(|row| {
            let ends = [joints.find(row, "from")?, joints.find(row, "to")?];
            row.add_member(&mut frame, ends, profiles[sections.find(row, "section")?], reach)
        });
        added.map_err(|problem| problem.field("frame.members"))?;
        doubt(&frame, reach, cx);
        Ok(frame)
    }
}

/// Cautions against a frame that can be solved, but is more likely a slip than meant. `reach` is its size.
fn doubt(frame: &Frame, reach: f64, cx: &dyn Context) {
    const MEND: &str = "check the units, and name any but SI in the heading, as in";
    let first = |doubt: &mut dyn FnMut(&Member) -> Option<String>| {
        let found =
            frame.members.iter().find_map(|member| Some(format!("member `{}` {}", member.name, doubt(member)?)));
        found.inspect(|text| cx.caution(text));
    };
    first(&mut |member| {
        let young = member.section.material.young;
        (young < 1e6).then(|| format!("is softer than rubber, at {young} Pa; {MEND} `youngs_modulus [MPa]`"))
    });
    first(&mut |member| {
        let density = member.section.material.density;
        (density > 0.0 && density < 20.0).then(|| format!("weighs only {density} kg/m³; {MEND} `density [t/m3]`"))
    });
    first(&mut |member| {
        let breadth = member.section.breadth();
        (breadth > 2.0 * reach)
            .then(|| format!("is {breadth:.1} m thick, more than the whole frame is long; {MEND} `diameter [mm]`"))
    });
    first(&mut |member| {
        let (length, breadth) = (frame.span(member).norm(), member.section.breadth());
        (length > 2000.0 * breadth).then(|| format!("is {length:.1} m long and {breadth:.4} m thick; {MEND} `x [mm]`"))
    });
    let mut joined = HashMap::new();
    first(&mut |member| {
        let [a, b] = member.ends;
        let twin = joined.insert((a.min(b), a.max(b)), member.name.clone())?;
        Some(format!("joins the same joints as member `{twin}`, and both count; remove one unless that is meant"))
    });
}

impl Cells<'_> {
    fn add_joint(self, frame: &mut Frame) -> Result<()> {
        let joint = frame.add_joint(self.name(), Vector3::new(self.number("x")?, self.number("y")?, self.number("z")?));
        let written = self.text("fixed").to_lowercase();
        let held: Vec<&str> = match &*written {
            "true" | "yes" | "1" | "fixed" => FREEDOMS.into(),
            "false" | "no" | "0" | "free" => Vec::new(),
            "pinned" => FREEDOMS[..3].into(),
            list => list.split([' ', ',', ';', '+']).filter(|freedom| !freedom.is_empty()).collect(),
        };
        if !held.iter().all(|freedom| FREEDOMS.contains(freedom)) {
            let hint = "write true, false, pinned, or the freedoms that are held, such as `x y rz`";
            return Err(self.problem(&format!("has `{}` under `fixed`", self.text("fixed")), hint));
        }
        frame.joints[joint].fixed = FREEDOMS.map(|freedom| held.contains(&freedom));
        Ok(())
    }

    /// `reach` is the size of the whole frame.
    fn add_member(self, frame: &mut Frame, ends: [usize; 2], section: Section, reach: f64) -> Result<()> {
        let span = frame.at(ends[1]) - frame.at(ends[0]);
        if span.norm() <= 1e-9 * reach {
            let [from, to] = ends.map(|end| &frame.joints[end].name);
            let predicate = format!("has no length: its joints `{from}` and `{to}` are at the same place");
            return Err(self.problem(&predicate, "move one, or merge them and remove the member"));
        }
        let roll = Rotation3::new(span.normalize() * self.optional("angle")?.unwrap_or(0.0).to_radians());
        let member = frame.add_member(ends, section);
        member.name = self.name().to_owned();
        member.up = (roll * Vector3::from(member.up)).into();
        Ok(())
    }

    fn material(self) -> Result<Material> {
        let (young, density) = (self.positive("youngs_modulus")?, self.number("density")?);
        let shear = match self.optional("poisson")?.filter(|_| self.text("shear_modulus").is_empty()) {
            Some(poisson) if (0.0..=0.5).contains(&poisson) => young / (2.0 + 2.0 * poisson),
            Some(_) => return Err(self.problem("must have a `poisson` from 0 to 0.5", "or give its `shear_modulus`")),
            None if self.text("shear_modulus").is_empty() => {
                return Err(
                    self.problem("has neither `poisson` nor `shear_modulus`", "give one; steel's `poisson` is 0.3")
                );
            }
            None => self.positive("shear_modulus")?,
        };
        if density < 0.0 {
            return Err(self.problem("has a negative `density`", "give it in kg/m³"));
        }
        Ok(Material { young, shear, density })
    }

    fn section(self) -> Result<Section> {
        let material = self.material()?;
        match ["diameter", "width", "iy"].map(|column| !self.text(column).is_empty()) {
            [true, false, false] => {
                let diameter = self.positive("diameter")?;
                if let Some(unread) = self.sheet.unread().filter(|_| !self.sheet.has("thickness")) {
                    let hint =
                        format!("if one of {unread} is the wall, rename it; for solid bars, add an empty column");
                    return Err(self.problem("has a `diameter`, and the table no column `thickness`", &hint));
                }
                let wall = if self.text("thickness").is_empty() { diameter / 2.0 } else { self.positive("thickness")? };
                if wall > diameter / 2.0 {
                    return Err(
                        self.problem("has a `thickness` of more than half its `diameter`", "check the units of both")
                    );
                }
                Ok(Section::tube(material, diameter, wall))
            }
            [false, true, false] if self.text("thickness").is_empty() => {
                Ok(Section::rectangle(material, self.positive("width")?, self.positive("height")?))
            }
            [false, false, true] => {
                let (area, torsion) = (self.positive("area")?, self.positive("torsion")?);
                let inertia = [self.positive("iy")?, self.positive("iz")?];
                let shear_area =
                    if self.text("shear_area").is_empty() { area * 5.0 / 6.0 } else { self.positive("shear_area")? };
                Ok(Section { material, profile: Profile::Other, area, inertia, torsion, shear_area })
            }
            _ => Err(self.problem(
                "must have exactly one shape",
                "give `diameter` and `thickness`; or `width` and `height`; or `area`, `iy`, `iz` and `torsion`",
            )),
        }
    }
}
