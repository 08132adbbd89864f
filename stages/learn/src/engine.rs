//! Where tensors live, and how they are handed to and from the kernels without a copy.

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::{AllocationProperty, Bytes, Flex};
use burn::tensor::{DType, Tensor, TensorData};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::Problem;
use shmake_kernels::buffer::{Buffer, aligned_zeros};
use shmake_kernels::simd;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Device {
    /// The processor, with shmake's own kernels.
    #[default]
    Cpu,
    /// The processor, through LibTorch. Needs a build with the feature `tch`.
    Torch,
    /// The first NVIDIA GPU, through LibTorch. Needs a build with the feature `tch`.
    TorchCuda,
    /// The first NVIDIA GPU, through Burn. Needs a build with the feature `cuda`.
    Cuda,
}

impl Device {
    /// Says so if this build or its environment cannot run the device. It does not touch the device.
    pub fn check(self) -> Result<(), Problem> {
        let (feature, built) = match self {
            Device::Cpu => {
                return simd::unknown_cap().map_or(Ok(()), |cap| {
                    let message = format!("{} is `{cap}`, which is no instruction set here", simd::CAP_VARIABLE);
                    Err(Problem::new(message).hint("set it to `avx2` or `baseline`, or unset it"))
                });
            }
            Device::Torch | Device::TorchCuda => ("tch", cfg!(feature = "tch")),
            Device::Cuda => ("cuda", cfg!(feature = "cuda")),
        };
        if built {
            return Ok(());
        }
        Err(Problem::new(format!("this device needs the feature `{feature}`, which this build of shmake lacks"))
            .hint(format!("build with `cargo build --release --features {feature}`, or use `device: cpu`"))
            .field("device"))
    }
}

/// A Burn device, and whether blocks run their fused bodies on it.
#[derive(Clone, Debug)]
pub struct Engine {
    pub device: burn::tensor::Device,
    pub fused: bool,
}

impl Engine {
    pub fn cpu() -> Self {
        Engine { device: burn::tensor::Device::flex(), fused: true }
    }

    #[cfg_attr(feature = "tch", expect(deprecated, reason = "burn-tch is deprecated, and opt-in for that reason"))]
    pub fn on(device: Device) -> Result<Self, Problem> {
        device.check()?;
        let other: Option<burn::tensor::Device> = match device {
            #[cfg(feature = "tch")]
            Device::Torch => Some(burn::tensor::Device::libtorch()),
            #[cfg(feature = "tch")]
            Device::TorchCuda => Some(first_gpu(burn::tensor::DeviceType::LibTorch, "a LibTorch built for CUDA")?),
            #[cfg(feature = "cuda")]
            Device::Cuda => Some(first_gpu(burn::tensor::DeviceType::Cuda, "the CUDA toolkit")?),
            _ => None,
        };
        Ok(other.map_or_else(Engine::cpu, |device| Engine { device, fused: false }))
    }

    /// A tensor of `values` that is only read.
    pub fn tensor<const D: usize>(&self, values: Buffer, dims: [usize; D]) -> Tensor<D> {
        if self.fused {
            Tensor::from_primitive::<Flex>(lend(values, &dims))
        } else {
            upload(&values, dims, &self.device)
        }
    }

    /// A tensor of `values` that is updated in place.
    pub fn variable(&self, values: &[f32]) -> Tensor<1> {
        if !self.fused {
            return upload(values, [values.len()], &self.device);
        }
        let (mut memory, start) = aligned_zeros(values.len());
        memory[start..][..values.len()].copy_from_slice(values);
        let layout = Layout::new([values.len()].into(), vec![1], start);
        Tensor::from_primitive::<Flex>(FlexTensor::new(Bytes::from_elems(memory), layout, DType::F32))
    }
}

/// Of LibTorch's devices, Burn lists only the GPUs. Using one that is not there would panic.
#[cfg(any(feature = "tch", feature = "cuda"))]
fn first_gpu(kind: burn::tensor::DeviceType, needs: &str) -> Result<burn::tensor::Device, Problem> {
    burn::tensor::Device::enumerate(kind).into_vec().into_iter().next().ok_or_else(|| {
        Problem::new("no NVIDIA GPU was found")
            .hint(format!("this device needs a GPU, its driver and {needs}; or use `device: cpu`"))
            .field("device")
    })
}

pub fn upload<const D: usize>(values: &[f32], dims: [usize; D], device: &burn::tensor::Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values.to_vec(), dims), device)
}

pub fn download<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.without_autodiff().into_data().as_slice().expect("all tensors hold f32").to_vec()
}

/// A tensor that reads `values` where they lie, and lets them be used again when it is dropped.
pub fn lend(values: Buffer, dims: &[usize]) -> FlexTensor {
    struct Owner(Buffer);

    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    let bytes = Bytes::from_shared(shmake_core::Bytes::from_owner(Owner(values)), AllocationProperty::Native);
    FlexTensor::new(bytes, Layout::contiguous(dims.into()), DType::F32)
}

/// The primitive of an untracked tensor of the fused engine.
pub fn primitive<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    tensor.try_into_primitive::<Flex>().expect("the fused engine keeps its tensors on Flex")
}

/// The values of a tensor that has no gaps.
pub fn values(tensor: &FlexTensor) -> &[f32] {
    tensor.as_slice().expect("parameters and their gradients are contiguous")
}

/// The same, to be changed in place.
pub fn values_mut(tensor: &mut FlexTensor) -> &mut [f32] {
    let (start, end) = tensor.layout().contiguous_offsets().expect("parameters are contiguous");
    &mut tensor.storage_mut()[start..end]
}
