//! Stages that turn signals into signals, one record at a time.

mod augment;
mod concat;
mod detrend;
mod fdd;
mod measure;
mod noise;
mod normalize;
mod rows;
mod screen;
mod select;
mod split_channels;
mod trigger;
mod window;

use shmake_core::Kind;

pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<select::Select>(),
        Kind::of::<screen::Screen>(),
        Kind::of::<detrend::Detrend>(),
        Kind::of::<trigger::Trigger>(),
        Kind::of::<window::Window>(),
        Kind::of::<concat::ConcatChannels>(),
        Kind::of::<split_channels::SplitChannels>(),
        Kind::of::<noise::AugmentNoise>(),
        Kind::of::<augment::Augment>(),
        Kind::of::<normalize::Normalize>(),
        Kind::of::<fdd::Fdd>(),
    ]
}
