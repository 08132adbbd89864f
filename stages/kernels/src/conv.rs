//! Convolution along time, and with it the dense layer: one step under a window of one.
//!
//! `y[t, f] = bias[f] + sum over (tap, c) of weights[tap, c, f] x[t stride + tap dilation - before, c]`

mod along_channels;
mod along_time;
mod fourier;
pub mod lagged;
mod winograd;

use crate::buffer::Buffer;
use crate::product::{every, nested};
use crate::sheet::{Frame, Layout, Sheet};
use crate::simd::LANES;
use crate::window::Window;

/// The shape of a convolution. Its weights are `[window.size, channels, filters]`.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    /// Steps of the input.
    pub length: usize,
    /// Channels of the input.
    pub channels: usize,
    /// Channels of the output.
    pub filters: usize,
    /// Where the taps lie.
    pub window: Window,
}

/// A convolution's input, arranged by the forward pass and kept for the backward one.
#[derive(Debug)]
pub struct Input(Sheet);

/// The weights and the bias, arranged once for the outputs of a whole batch.
#[derive(Debug)]
pub struct Filters<'a> {
    weights: &'a [f32],
    /// With zeros up to a whole cache line.
    bias: Vec<f32>,
    form: Form,
}

#[derive(Debug)]
enum Form {
    AsGiven,
    /// Each row padded to whole vectors.
    Padded(Buffer),
    Spectra(fourier::Spectra),
    Points(Sheet),
}

/// The weights, arranged once for the input gradients of a whole batch.
#[derive(Debug)]
pub struct Reversed<'a> {
    weights: &'a [f32],
    turned: Option<Turned>,
}

#[derive(Debug)]
enum Turned {
    /// `[tap, filter, channel]`, when there are rows enough to pay for transposing.
    Taps(Buffer),
    Points(Sheet),
}

impl Conv {
    /// The layout of the output.
    pub fn layout(&self) -> Layout {
        Layout::best(self.window.count(self.length), self.filters)
    }

    /// The layout in which the input is cheapest to read. The other works too.
    pub fn input_layout(&self) -> Layout {
        match self.layout() {
            Layout::AlongChannels if self.channels >= 8 || self.length < 8 => Layout::AlongChannels,
            _ => Layout::AlongTime,
        }
    }

    /// Prepares [`Self::forward`] for a batch.
    pub fn filters<'a>(&self, weights: &'a [f32], bias: &[f32]) -> Filters<'a> {
        let form = match self.layout() {
            Layout::AlongTime => Form::AsGiven,
            Layout::AlongChannels if winograd::pays(self) => Form::Points(winograd::arrange(self, weights)),
            Layout::AlongChannels => along_channels::arrange(self, weights),
        };
        let mut bias = bias.to_vec();
        bias.resize(self.filters.next_multiple_of(LANES), 0.0);
        Filters { weights, bias, form }
    }

    /// The output, and what the backward pass needs.
    pub fn forward(&self, x: Sheet, filters: &Filters) -> (Sheet, Input) {
        assert_eq!((x.frame.length, x.frame.channels), (self.length, self.channels));
        let (y, input) = match (self.layout(), &filters.form) {
            (Layout::AlongTime, _) => along_time::forward(self, x, filters.weights, &filters.bias),
            (_, Form::Points(points)) => winograd::forward(self, x, points, &filters.bias),
            _ => along_channels::forward(self, x, filters),
        };
        (y, Input(input))
    }

    /// Writes the gradient of the weights. `dy` is in [`Self::layout`]; its totals are the gradient of the bias.
    pub fn weight_gradient(&self, input: &Input, dy: &Sheet, weights: &mut [f32]) {
        assert_eq!(dy.frame, self.output(input.0.frame.examples));
        match self.layout() {
            Layout::AlongTime => along_time::weight_gradient(self, &input.0, dy, weights),
            Layout::AlongChannels if winograd::pays(self) => winograd::weight_gradient(self, &input.0, dy, weights),
            Layout::AlongChannels => along_channels::weight_gradient(self, &input.0, dy, weights),
        }
    }

    /// Prepares [`Self::input_gradient`] for a batch of `examples`.
    pub fn reverse<'a>(&self, weights: &'a [f32], examples: usize) -> Reversed<'a> {
        let turned = match self.layout() {
            Layout::AlongTime => None,
            Layout::AlongChannels if winograd::pays(self) => Some(Turned::Points(winograd::turn(self, weights))),
            Layout::AlongChannels => along_channels::turn(self, weights, examples).map(Turned::Taps),
        };
        Reversed { weights, turned }
    }

    /// The gradient of the input, in [`Self::layout`] like `dy`.
    pub fn input_gradient(&self, reversed: &Reversed, dy: &Sheet) -> Sheet {
        assert_eq!(dy.frame, self.output(dy.frame.examples));
        match (self.layout(), &reversed.turned) {
            (Layout::AlongTime, _) => along_time::input_gradient(self, reversed.weights, dy),
            (_, Some(Turned::Points(points))) => winograd::input_gradient(self, points, dy),
            _ => along_channels::input_gradient(self, reversed, dy),
        }
    }

    /// The shape and layout of the output.
    pub fn output(&self, examples: usize) -> Frame {
        let length = self.window.count(self.length);
        Frame { examples, length, channels: self.filters, layout: self.layout() }
    }

    /// Values under one window.
    pub fn patch_len(&self) -> usize {
        self.window.size * self.channels
    }

    fn padded_length(&self) -> usize {
        self.window.before + self.length + self.window.after
    }

    /// Where each window starts in a padded input.
    fn positions(&self, padded: Frame) -> Vec<u32> {
        let windows = every(self.window.count(self.length), self.window.stride * padded.steps()[0]);
        nested(&every(padded.examples, padded.example_len()), &windows)
    }

    /// Where each `(tap, channel)` of a window lies, from its start.
    fn patch(&self, padded: Frame) -> Vec<u32> {
        let [time, channel] = padded.steps();
        let taps = every(self.window.size, self.window.dilation * time);
        nested(&taps, &every(self.channels, channel))
    }
}
