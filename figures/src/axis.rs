//! The range of an axis, and its ticks.

use crate::{Axis, Scale};

/// A logarithmic axis shows no more decades than this below its top.
const DECADES: f64 = 14.0;

/// An axis with its ends, which are logarithms if it is logarithmic.
pub struct Range<'a> {
    pub axis: &'a Axis,
    pub low: f64,
    pub high: f64,
}

impl<'a> Range<'a> {
    /// Reaches all finite `values`, and the share `margin` further.
    pub fn new(axis: &'a Axis, values: impl Iterator<Item = f64>, margin: f64) -> Self {
        let mut range = Range { axis, low: 0.0, high: 1.0 };
        if let Scale::Names(names) = &axis.scale {
            return Range { low: -0.5, high: names.len().max(1) as f64 - 0.5, ..range };
        }
        let values = values.chain(axis.covers.iter().copied()).map(|value| range.plain(value));
        let ends = values.filter(|value| value.abs() < 1e300).fold(None, |ends, value| {
            let (low, high): (f64, f64) = ends.unwrap_or((value, value));
            Some((low.min(value), high.max(value)))
        });
        if let Some((low, high)) = ends {
            let low = if axis.scale == Scale::Log { low.max(high - DECADES) } else { low };
            let more = match high - low {
                span if span > 1e-9 * high.abs() + 1e-290 => margin * span,
                _ if high.abs() < 1e-290 || axis.scale != Scale::Linear => 1.0,
                _ => 0.1 * high.abs(),
            };
            (range.low, range.high) = (low - more, high + more);
        }
        range
    }

    fn plain(&self, value: f64) -> f64 {
        match self.axis.scale {
            Scale::Log if value > 0.0 => value.log10(),
            Scale::Log => f64::NAN,
            _ => value,
        }
    }

    pub fn span(&self) -> f64 {
        self.high - self.low
    }

    pub fn widen_to(&mut self, span: f64) {
        let more = (span - self.span()).max(0.0) / 2.0;
        (self.low, self.high) = (self.low - more, self.high + more);
    }

    /// How far along a value lies, from 0 to 1; NaN if it has no place.
    pub fn share(&self, value: f64) -> f64 {
        ((self.plain(value) - self.low) / self.span()).clamp(0.0, 1.0)
    }

    /// Up to `most` values with their texts.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let most = most.max(2);
        match &self.axis.scale {
            Scale::Hidden => Vec::new(),
            Scale::Names(names) => {
                let all = names.iter().enumerate().map(|(at, name)| (at as f64, name.clone()));
                all.step_by(names.len().div_ceil(most).max(1)).collect()
            }
            Scale::Linear => even(self.low, self.high, most, 0.0),
            Scale::Whole => even(self.low, self.high, most, 1.0),
            Scale::Log if self.span() < 1.0 => even(10f64.powf(self.low), 10f64.powf(self.high), most, 0.0),
            Scale::Log => {
                let leads: &[u8] = if self.span() < 2.2 { &[1, 2, 5] } else { &[1] };
                let stride = if leads.len() > 1 { 1 } else { (self.span() / most as f64).ceil() as i32 };
                let powers = (self.low.floor() as i32..=self.high as i32).filter(|power| power % stride == 0);
                let all = powers.flat_map(|power| leads.iter().map(move |lead| format!("{lead}e{power}")));
                let is_plain = self.low > -4.0 && self.high < 5.0;
                let tick = |text: String| {
                    let value: f64 = text.parse().expect("it was written as a number");
                    (value, if is_plain { value.to_string() } else { text })
                };
                all.map(tick).filter(|tick| (self.low..=self.high).contains(&tick.0.log10())).collect()
            }
        }
    }
}

/// Multiples of 1, 2 or 5 times a power of ten, and of at least `least`.
pub fn even(low: f64, high: f64, most: usize, least: f64) -> Vec<(f64, String)> {
    let first = ((high - low) / most as f64).max(least).log10().floor() as i32;
    let steps = (first..).flat_map(|power| [1.0, 2.0, 5.0].map(|lead| (lead * 10f64.powi(power), power)));
    let within = |step: f64| (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
    let Some((step, power)) = steps.take(9).find(|&(step, _)| within(step).count() <= most) else { return Vec::new() };
    let size = low.abs().max(high.abs()).log10().floor() as i32;
    let text = |value: f64| match size {
        _ if value == 0.0 => "0".to_owned(),
        -3..6 => format!("{value:.*}", (-power).max(0) as usize),
        _ => format!("{:e}", format!("{value:.*e}", (size - power).max(0) as usize).parse().unwrap_or(value)),
    };
    within(step)
        .map(|at| at as f64 * step)
        .map(|value| (value, text(value).replacen('-', "−", usize::from(value < 0.0))))
        .collect()
}
