use std::collections::HashMap;

use nalgebra::{Rotation3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, Problem, UserPath};
use shmake_load::table::{TextRow, TextTable};

use super::{Source, check_mesh};
use crate::frame::{FREEDOMS, Frame, Material, Profile, Section, Theory, Water};

type Result<T> = std::result::Result<T, Problem>;

/// Your own frame, from three tables saved as delimited text. Members are straight and rigidly joined. Units are
/// SI, `z` points up, and columns that are not named here are passed over.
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
        let read = |path: &UserPath, field: &'static str, columns: &[&'static str]| -> shmake_core::Result<Sheet> {
            Ok(Sheet::read(path.text(), &cx.file(path)?, columns).map_err(|problem| problem.field(field))?)
        };
        let joints = read(&self.joints, "frame.joints", &["joint", "x", "y", "z"])?;
        let members = read(&self.members, "frame.members", &["member", "from", "to", "section"])?;
        let sections = read(&self.sections, "frame.sections", &["section", "youngs_modulus", "density"])?;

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
        Ok(frame)
    }
}

/// A table whose rows have names.
struct Sheet {
    table: TextTable,
    /// The column of names, which is also what a row is called.
    noun: &'static str,
    positions: HashMap<String, usize>,
}

impl Sheet {
    /// The first of `columns` holds the names.
    fn read(file: &str, bytes: &[u8], columns: &[&'static str]) -> Result<Sheet> {
        let table = TextTable::read(file, bytes, columns)?;
        let mut sheet = Sheet { table, noun: columns[0], positions: HashMap::new() };
        let mut positions = HashMap::new();
        for (at, row) in sheet.rows().enumerate() {
            if row.name().is_empty() || row.name().contains('*') {
                let message = format!("a {} needs a name, without `*`", sheet.noun);
                return Err(sheet.table.problem(row.row, &message).hint("name it, or remove the row"));
            }
            if let Some(first) = positions.insert(row.name().to_owned(), at) {
                return Err(row.problem(&format!("is also on line {}", sheet.table.rows[first].line), "rename one"));
            }
        }
        if positions.is_empty() {
            return Err(Problem::new(format!("{file}: the table has no rows")).hint(format!("add a {}", sheet.noun)));
        }
        sheet.positions = positions;
        Ok(sheet)
    }

    fn rows(&self) -> impl Iterator<Item = Cells<'_>> {
        self.table.rows.iter().map(|row| Cells { sheet: self, row })
    }

    /// The position of the row that another table's `row` names under `column`.
    fn find(&self, row: Cells, column: &str) -> Result<usize> {
        let name = row.text(column);
        self.positions.get(name).copied().ok_or_else(|| {
            let known: Vec<&str> = self.rows().map(Cells::name).collect();
            let hint = Problem::unknown(self.noun, name, &known).hint.unwrap_or_default();
            row.problem(&format!("names the unknown {} `{name}`", self.noun), &hint)
        })
    }
}

#[derive(Clone, Copy)]
struct Cells<'a> {
    sheet: &'a Sheet,
    row: &'a TextRow,
}

impl<'a> Cells<'a> {
    fn name(self) -> &'a str {
        self.text(self.sheet.noun)
    }

    /// Empty if the table has no such column.
    fn text(self, column: &str) -> &'a str {
        self.sheet.table.column(column).map_or("", |at| &self.row.cells[at])
    }

    fn problem(self, predicate: &str, hint: &str) -> Problem {
        self.sheet.table.problem(self.row, &format!("{} `{}` {predicate}", self.sheet.noun, self.name())).hint(hint)
    }

    fn optional(self, column: &str) -> Result<Option<f64>> {
        let at = self.sheet.table.column(column).filter(|_| !self.text(column).is_empty());
        at.map(|at| self.sheet.table.number(self.row, at)).transpose()
    }

    fn number(self, column: &str) -> Result<f64> {
        self.optional(column)?.ok_or_else(|| self.problem(&format!("has no `{column}`"), "fill it in"))
    }

    fn positive(self, column: &str) -> Result<f64> {
        let refusal = || self.problem(&format!("must have a `{column}` above 0"), "give it in SI units");
        Some(self.number(column)?).filter(|&x| x > 0.0).ok_or_else(refusal)
    }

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
                let wall = if self.text("thickness").is_empty() { diameter / 2.0 } else { self.positive("thickness")? };
                if wall > diameter / 2.0 {
                    return Err(
                        self.problem("has a `thickness` of more than half its `diameter`", "give both in metres")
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
