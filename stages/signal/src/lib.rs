//! Stages that turn signals into signals.

mod array;
mod augment;
mod concat;
mod detrend;
mod fdd;
mod filter;
pub mod measure;
mod noise;
mod normalize;
mod rapid;
mod resample;
mod rows;
mod screen;
mod sdc;
mod select;
mod split_channels;
mod trigger;
mod window;

pub use array::{Array, Point, bounds, distance};
pub use rows::rate;
use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<select::Select>(),
        Kind::of::<screen::Screen>(),
        Kind::of::<detrend::Detrend>(),
        Kind::of::<filter::Filter>(),
        Kind::of::<resample::Resample>(),
        Kind::of::<trigger::Trigger>(),
        Kind::of::<window::Window>(),
        Kind::of::<concat::ConcatChannels>(),
        Kind::of::<split_channels::SplitChannels>(),
        Kind::of::<noise::AugmentNoise>(),
        Kind::of::<augment::Augment>(),
        Kind::of::<normalize::Normalize>(),
        Kind::of::<fdd::Fdd>(),
        Kind::of::<sdc::Sdc>(),
        Kind::of::<rapid::Rapid>(),
    ]
}
