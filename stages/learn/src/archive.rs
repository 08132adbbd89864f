//! Named arrays with a JSON header, as a safetensors file. Models and checkpoints are such files.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::blocks::Slots;

/// The one key of the file's metadata. Several would be written in an order that varies.
const HEADER: &str = "shmake";

#[derive(Clone, Debug, Default)]
pub struct Archive(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Archive {
    pub fn put(&mut self, name: String, dims: &[usize], values: &[f32]) {
        self.0.insert(name, (dims.to_vec(), values.to_vec()));
    }

    pub fn get(&self, name: &str, dims: &[usize]) -> Option<&[f32]> {
        self.0.get(name).filter(|(held, _)| held == dims).map(|(_, values)| &values[..])
    }

    /// An array whose length the header does not give.
    pub fn get_any(&self, name: &str) -> Option<&[f32]> {
        self.0.get(name).map(|(_, values)| &values[..])
    }

    /// Stores each slot of a flat array as `prefix.slot`.
    pub fn put_slots(&mut self, prefix: &str, slots: &Slots, flat: &[f32]) {
        for slot in &slots.all {
            self.put(format!("{prefix}.{}", slot.name), &slot.dims, &flat[slot.range.clone()]);
        }
    }

    pub fn get_slots(&self, prefix: &str, slots: &Slots) -> Option<Vec<f32>> {
        let mut flat = vec![0.0; slots.flat_len()];
        for slot in &slots.all {
            flat[slot.range.clone()].copy_from_slice(self.get(&format!("{prefix}.{}", slot.name), &slot.dims)?);
        }
        Some(flat)
    }

    pub fn to_bytes(&self, header: &impl Serialize) -> Vec<u8> {
        let header = serde_json::to_string(header).expect("a header is plain data");
        let views = self.0.iter().map(|(name, (dims, values))| {
            let view = TensorView::new(Dtype::F32, dims.clone(), bytemuck::cast_slice(values));
            (name, view.expect("an array is as long as its dimensions say"))
        });
        safetensors::serialize(views, Some([(HEADER.to_owned(), header)].into())).expect("the arrays are valid")
    }

    /// `None` if the bytes are not such a file, or their header is not an `H`.
    pub fn from_bytes<H: DeserializeOwned>(bytes: &[u8]) -> Option<(H, Self)> {
        let (_, metadata) = SafeTensors::read_metadata(bytes).ok()?;
        let header = serde_json::from_str(metadata.metadata().as_ref()?.get(HEADER)?).ok()?;
        let arrays = SafeTensors::deserialize(bytes).ok()?;
        let read = |(name, view): (&str, TensorView)| {
            let values = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            (view.dtype() == Dtype::F32).then(|| (name.to_owned(), (view.shape().to_vec(), values)))
        };
        Some((header, Archive(arrays.iter().map(read).collect::<Option<_>>()?)))
    }
}
