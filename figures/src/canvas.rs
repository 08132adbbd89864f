//! Shapes at their places, and plotters' drawing of them.

use std::fmt::Write;
use std::sync::Once;

use base64::prelude::{BASE64_STANDARD, Engine};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::ink::{Ink, Marker, rgb};

/// The height of text.
pub const EM: f64 = 11.5;
pub const TEXT: RGBColor = rgb(0x222a31);
/// plotters' places are whole numbers, so it is given this many to a pixel.
const FINE: f64 = 3.0;
/// A PNG is less fine if it would have more pixels than this.
const MOST_PIXELS: f64 = 24e6;
/// plotters sizes text by its line, which it takes for this many ems.
const LINE: f64 = 1.24;

pub type At = [f64; 2];

pub enum Shape {
    Line {
        points: Vec<At>,
        colour: RGBColor,
        width: f64,
        is_dashed: bool,
    },
    Area {
        points: Vec<At>,
        colour: RGBAColor,
    },
    Box {
        corners: [At; 2],
        colour: RGBColor,
    },
    Circle {
        at: At,
        radius: f64,
        colour: RGBColor,
        is_filled: bool,
    },
    /// `at` is the middle of its height. Turned, it reads upward.
    Text {
        at: At,
        text: String,
        size: f64,
        colour: RGBColor,
        side: HPos,
        is_turned: bool,
    },
    /// RGB, from the top. Pictures lie under all other shapes.
    Picture {
        corners: [At; 2],
        size: [usize; 2],
        pixels: Vec<u8>,
    },
}

#[derive(Default)]
pub struct Canvas {
    pub size: At,
    pub shapes: Vec<Shape>,
    /// Others on it, each with its top left corner.
    pub insets: Vec<(At, Canvas)>,
}

/// Labels come from files. They must not be able to steer a terminal, and XML has no way to write some characters.
pub fn printable(text: &str) -> String {
    let is_barred = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if is_barred(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

fn font(size: f64) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let known = plotters::style::register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular());
        assert!(known.is_ok(), "the font is built in");
    });
    FontDesc::new(FontFamily::SansSerif, size * LINE, FontStyle::Normal)
}

/// The width of text of the usual size. DejaVu is wider than what browsers take for `sans-serif`, but it lacks
/// the East Asian scripts, whose characters are square.
pub fn width(text: &str) -> f64 {
    let square = text.chars().filter(|&c| c >= '\u{2e80}').count();
    font(EM).box_size(text).map_or(0.0, |size| f64::from(size.0)) * 0.96 + 0.4 * EM * square as f64
}

/// The text, without as much of its middle as it takes to fit in `room`.
pub fn fit(text: &str, room: f64) -> String {
    let all: Vec<char> = text.chars().collect();
    let cut = |kept: usize| match kept == all.len() {
        true => text.to_owned(),
        false => all[..kept / 2].iter().chain(&['…']).chain(&all[all.len() - kept.div_ceil(2)..]).collect(),
    };
    let longest = all.len().min((room / 3.0) as usize);
    (1..=longest).rev().map(cut).find(|text| width(text) <= room).unwrap_or_default()
}

impl Canvas {
    pub fn line(&mut self, points: impl Into<Vec<At>>, ink: Ink, width: f64) {
        self.shapes.push(Shape::Line { points: points.into(), colour: ink.colour, width, is_dashed: ink.is_dashed });
    }

    pub fn rectangle(&mut self, corners: [At; 2], colour: RGBColor) {
        self.shapes.push(Shape::Box { corners, colour });
    }

    pub fn text(&mut self, text: impl Into<String>, at: At, side: HPos) {
        self.shapes.push(Shape::Text { at, text: text.into(), size: EM, colour: TEXT, side, is_turned: false });
    }

    pub fn turned(&mut self, text: impl Into<String>, at: At, side: HPos) {
        self.shapes.push(Shape::Text { at, text: text.into(), size: EM, colour: TEXT, side, is_turned: true });
    }

    pub fn marker(&mut self, at: At, ink: Ink, radius: f64) {
        let around = |corners: &[At]| Vec::from_iter(corners.iter().map(|c| [0, 1].map(|i| at[i] + radius * c[i])));
        let area = |corners: &[At]| Shape::Area { points: around(corners), colour: ink.colour.into() };
        let circle = |radius, is_filled| Shape::Circle { at, radius, colour: ink.colour, is_filled };
        self.shapes.push(match ink.marker {
            Marker::Disc => circle(radius, true),
            Marker::Ring => circle(1.7 * radius, false),
            Marker::Square => area(&[[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]]),
            Marker::Triangle => area(&[[0.0, -1.3], [1.2, 0.9], [-1.2, 0.9]]),
            Marker::Diamond => area(&[[0.0, -1.3], [1.3, 0.0], [0.0, 1.3], [-1.3, 0.0]]),
            Marker::Cross => {
                let points = around(&[[-1.2, -1.2], [1.2, 1.2], [0.0, 0.0], [-1.2, 1.2], [1.2, -1.2]]);
                Shape::Line { points, colour: ink.colour, width: 1.6, is_dashed: false }
            }
        });
    }

    /// Every shape, with the corner that its places count from.
    pub fn all(&self) -> Vec<(At, &Shape)> {
        let inset = self.insets.iter().flat_map(|(corner, inset)| {
            inset.all().into_iter().map(move |(at, shape)| ([at[0] + corner[0], at[1] + corner[1]], shape))
        });
        self.shapes.iter().map(|shape| ([0.0; 2], shape)).chain(inset).collect()
    }

    pub fn svg(&self) -> String {
        let ([width, height], [across, down]) = (self.size.map(f64::ceil), self.size.map(|side| side.ceil() * FINE));
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {across} {down}\" stroke-linejoin=\"round\">\n"
        );
        // plotters embeds pictures only with the whole `image` crate.
        for (origin, shape) in self.all() {
            if let Shape::Picture { corners, size, pixels } = shape {
                let [[x, y], [right, bottom]] = corners.map(|at| [0, 1].map(|i| ((origin[i] + at[i]) * FINE).round()));
                let data = BASE64_STANDARD.encode(encode(*size, pixels));
                let place = format!("x=\"{x}\" y=\"{y}\" width=\"{}\" height=\"{}\"", right - x, bottom - y);
                writeln!(svg, "<image {place} preserveAspectRatio=\"none\" href=\"data:image/png;base64,{data}\"/>")
                    .expect("a string takes all");
            }
        }
        self.draw(&SVGBackend::with_string(&mut svg, (across as u32, down as u32)).into_drawing_area(), FINE, false);
        svg + "</svg>\n"
    }

    pub fn png(&self) -> Vec<u8> {
        let scale = (MOST_PIXELS / (self.size[0] * self.size[1])).sqrt().clamp(1.0, FINE);
        let size = self.size.map(|side| (side * scale).ceil() as usize);
        let mut pixels = vec![u8::MAX; 3 * size[0] * size[1]];
        let backend = BitMapBackend::with_buffer(&mut pixels, (size[0] as u32, size[1] as u32));
        self.draw(&backend.into_drawing_area(), scale, true);
        encode(size, &pixels)
    }

    fn draw<B: DrawingBackend>(&self, area: &DrawingArea<B, Shift>, scale: f64, is_raster: bool) {
        let mut shapes = self.all();
        shapes.sort_by_key(|(_, shape)| !matches!(shape, Shape::Picture { .. }));
        for (origin, shape) in shapes {
            shape.draw(area, origin, scale, is_raster).expect("drawing into memory does not fail");
        }
    }
}

impl Shape {
    fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        origin: At,
        scale: f64,
        is_raster: bool,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let place = |at: &At| <(i32, i32)>::from([0, 1].map(|i| ((origin[i] + at[i]) * scale).round() as i32));
        let length = |length: f64| (length * scale).round().max(1.0) as u32;
        match self {
            Shape::Line { points, colour, width, is_dashed } => {
                let (mut points, style) =
                    (Vec::from_iter(points.iter().map(place)), colour.stroke_width(length(*width)));
                points.dedup();
                if *is_dashed {
                    area.draw(&DashedPathElement::new(points, length(5.0), length(3.0), style))
                } else if is_raster {
                    // plotters' own wide lines vary in width, and get holes where they cross themselves.
                    points.windows(2).try_for_each(|ends| {
                        let [dx, dy] = [ends[1].0 - ends[0].0, ends[1].1 - ends[0].1].map(f64::from);
                        let across = (width * scale - 1.0).max(0.0) / dx.hypot(dy);
                        let (x, y) = ((-dy * across).round() as i32, (dx * across).round() as i32);
                        let corner = |end: (i32, i32), side: i32| (end.0 - x / 2 + side * x, end.1 - y / 2 + side * y);
                        area.draw(&Polygon::new(
                            [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(end, side)| corner(ends[end], side)),
                            colour,
                        ))
                    })
                } else {
                    area.draw(&PathElement::new(points, style))
                }
            }
            Shape::Area { points, colour } => {
                area.draw(&Polygon::new(Vec::from_iter(points.iter().map(place)), colour))
            }
            Shape::Box { corners, colour } => {
                area.draw(&Rectangle::new(corners.each_ref().map(place), colour.filled()))
            }
            Shape::Circle { at, radius, colour, is_filled } => {
                let style = if *is_filled { colour.filled() } else { colour.stroke_width(length(1.5)) };
                area.draw(&Circle::new(place(at), length(*radius), style))
            }
            Shape::Text { at, text, size, colour, side, is_turned } => {
                // plotters' own glyphs come out larger and higher than a browser's.
                let (size, drop) = if is_raster { (0.94 * size, 0.24 * size) } else { (*size, 0.0) };
                let turn = if *is_turned { FontTransform::Rotate270 } else { FontTransform::None };
                let style =
                    font((size * scale).round()).transform(turn).color(colour).pos(Pos::new(*side, VPos::Center));
                let at = if *is_turned { [at[0] + drop, at[1]] } else { [at[0], at[1] + drop] };
                area.draw_text(&printable(text), &style, place(&at))
            }
            Shape::Picture { corners, size, pixels } if is_raster => {
                let [(left, top), (right, bottom)] = corners.each_ref().map(place);
                let source = |at: i32, of: i32, axis: usize| at as usize * size[axis] / of as usize;
                (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y))).try_for_each(|(x, y)| {
                    let at = 3 * (source(y - top, bottom - top, 1) * size[0] + source(x - left, right - left, 0));
                    area.draw_pixel((x, y), &RGBColor(pixels[at], pixels[at + 1], pixels[at + 2]))
                })
            }
            Shape::Picture { .. } => Ok(()),
        }
    }
}

fn encode(size: [usize; 2], pixels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size[0] as u32, size[1] as u32);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels).and(writer.finish()));
    written.expect("the pixels fill their size");
    file
}
