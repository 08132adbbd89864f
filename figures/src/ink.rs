//! Colours that colour-blind readers tell apart, each with a marker so that they survive grey print.

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

/// Okabe and Ito's, without the yellow that is lost on white.
const COLOURS: [u32; 7] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x222222];
const MARKERS: [Marker; 4] = [Marker::Disc, Marker::Square, Marker::Triangle, Marker::Diamond];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Disc,
    Square,
    Triangle,
    Diamond,
    Ring,
    Cross,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ink {
    pub(crate) colour: RGBColor,
    pub(crate) marker: Marker,
    pub(crate) is_dashed: bool,
}

pub(crate) const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

impl Ink {
    /// For what the data are set against.
    pub const GUIDE: Ink = Ink::of(0x777777).dashed();
    pub const FAINT: Ink = Ink::of(0xc4c9ce);
    pub const DARK: Ink = Ink::of(0x3c4650);

    pub const fn of(hex: u32) -> Ink {
        Ink { colour: rgb(hex), marker: Marker::Disc, is_dashed: false }
    }

    /// The first 28 differ in colour or marker, and the first 14 in colour or dashes.
    pub fn nth(at: usize) -> Ink {
        let is_dashed = at / COLOURS.len() % 2 == 1;
        Ink { is_dashed, ..Ink::of(COLOURS[at % COLOURS.len()]).marked(MARKERS[at % MARKERS.len()]) }
    }

    /// For one of `count` things that have an order: from dark to light.
    pub fn ranked(at: usize, count: usize) -> Ink {
        let colour = ViridisRGB::get_color(0.88 * at as f64 / count.saturating_sub(1).max(1) as f64);
        Ink { colour, is_dashed: false, ..Ink::nth(at) }
    }

    pub const fn marked(self, marker: Marker) -> Ink {
        Ink { marker, ..self }
    }

    pub const fn dashed(self) -> Ink {
        Ink { is_dashed: true, ..self }
    }
}
