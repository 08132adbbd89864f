use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Material {
    pub young: f64,
    pub shear: f64,
    pub density: f64,
}

impl Material {
    pub const STEEL: Material = Material { young: 210e9, shear: 210e9 / 2.6, density: 7850.0 };

    pub fn poisson(&self) -> f64 {
        (self.young / (2.0 * self.shear) - 1.0).clamp(0.0, 0.5)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Profile {
    /// A solid bar is a tube whose wall is half its diameter.
    Tube {
        diameter: f64,
        wall: f64,
    },
    /// `width` is along the local `y` axis and `height` along `z`.
    Rectangle {
        width: f64,
        height: f64,
    },
    Other,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Section {
    pub material: Material,
    pub profile: Profile,
    pub area: f64,
    /// Second moments of area about the local `y` and `z` axes.
    pub inertia: [f64; 2],
    /// Saint-Venant's torsion constant.
    pub torsion: f64,
    pub shear_area: f64,
}

impl Section {
    /// With Cowper's shear coefficient for a hollow circle.
    pub fn tube(material: Material, diameter: f64, wall: f64) -> Section {
        let (nu, bore) = (material.poisson(), (1.0 - 2.0 * wall / diameter).powi(2));
        let area = PI / 4.0 * diameter.powi(2) * (1.0 - bore);
        let inertia = PI / 64.0 * diameter.powi(4) * (1.0 - bore * bore);
        let share = 6.0 * (1.0 + nu) / (7.0 + 6.0 * nu + (20.0 + 12.0 * nu) * bore / (1.0 + bore).powi(2));
        let profile = Profile::Tube { diameter, wall };
        Section { material, profile, area, inertia: [inertia; 2], torsion: 2.0 * inertia, shear_area: share * area }
    }

    /// With Cowper's shear coefficient and Roark's torsion constant.
    pub fn rectangle(material: Material, width: f64, height: f64) -> Section {
        let (nu, area) = (material.poisson(), width * height);
        let (short, ratio) = (width.min(height), width.min(height) / width.max(height));
        Section {
            material,
            profile: Profile::Rectangle { width, height },
            area,
            inertia: [height, width].map(|side| area * side * side / 12.0),
            torsion: area * short * short * (1.0 / 3.0 - 0.21 * ratio * (1.0 - ratio.powi(4) / 12.0)),
            shear_area: area * 10.0 * (1.0 + nu) / (12.0 + 11.0 * nu),
        }
    }

    /// The diameter that water flows around.
    pub fn breadth(&self) -> f64 {
        match self.profile {
            Profile::Tube { diameter, .. } => diameter,
            Profile::Rectangle { width, height } => width.max(height),
            Profile::Other => (4.0 * self.area / PI).sqrt(),
        }
    }

    /// The axial stress per unit `(N, My, Mz)` at `radius` from the axis, `angle` (radians) from local `z`
    /// towards local `y`.
    pub fn stress_at(&self, radius: f64, angle: f64) -> nalgebra::Vector3<f64> {
        [1.0 / self.area, radius * angle.cos() / self.inertia[0], -radius * angle.sin() / self.inertia[1]].into()
    }
}
