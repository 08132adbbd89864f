//! A panel alone, and a whole figure on one sheet.

use plotters::style::text_anchor::HPos;

use crate::canvas::{Canvas, fit, width};
use crate::panel::ROW;
use crate::{Figure, Form, Panel, Series, WIDTH};

const SWATCH: [f64; 2] = [24.0, 14.0];
const MARGIN: f64 = 8.0;

impl Series {
    fn swatch(&self) -> Canvas {
        let (mut canvas, middle) = (Canvas { size: SWATCH, ..Canvas::default() }, SWATCH.map(|side| side / 2.0));
        if matches!(self.form, Form::Curve | Form::Path | Form::Joined) {
            canvas.line([[1.0, middle[1]], [SWATCH[0] - 1.0, middle[1]]], self.ink, 1.8);
        }
        match self.form {
            Form::Curve | Form::Path => {}
            Form::Joined | Form::Dots | Form::Cloud => canvas.marker(middle, self.ink, 3.4),
            _ => canvas.rectangle([[5.0, 2.0], [SWATCH[0] - 5.0, SWATCH[1] - 2.0]], self.ink.colour),
        }
        canvas
    }

    /// What stands before its name in a legend.
    pub fn svg(&self) -> String {
        self.swatch().svg()
    }
}

impl Panel {
    pub fn svg(&self) -> String {
        self.canvas().svg()
    }
}

impl Figure {
    /// The legend, and under it the panels in rows. The caption is left to the page or the paper.
    pub(crate) fn sheet(&self) -> Canvas {
        let columns = match self.panels.len() {
            count @ ..4 => count.max(1),
            4 => 2,
            count => count.isqrt().max(3),
        };
        let (mut sheet, across) = (Canvas::default(), columns as f64 * (WIDTH + MARGIN) + MARGIN);
        let [mut x, mut y] = [MARGIN; 2];
        for series in self.legend() {
            let name = fit(&series.name, WIDTH - 2.0 * SWATCH[0]);
            let length = SWATCH[0] + 3.0 + width(&name);
            if x + length > across - MARGIN {
                [x, y] = [MARGIN, y + ROW + 2.0];
            }
            sheet.insets.push(([x, y], series.swatch()));
            sheet.text(name, [x + SWATCH[0] + 3.0, y + SWATCH[1] / 2.0], HPos::Left);
            x += length + 12.0;
        }
        y += if x > MARGIN { ROW + MARGIN } else { 0.0 };
        for row in self.panels.chunks(columns) {
            let canvases = Vec::from_iter(row.iter().map(Panel::canvas));
            let height = canvases.iter().map(|canvas| canvas.size[1]).fold(0.0, f64::max);
            sheet.insets.extend((0..).map(|at| [MARGIN + f64::from(at) * (WIDTH + MARGIN), y]).zip(canvases));
            y += height + MARGIN;
        }
        Canvas { size: [across, y], ..sheet }
    }

    pub fn svg(&self) -> String {
        self.sheet().svg()
    }

    pub fn png(&self) -> Vec<u8> {
        self.sheet().png()
    }
}
