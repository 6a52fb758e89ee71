//! Matrices in a GPU's memory, and the shape of a launch over them.

use burn::{
    backend::TensorMetadata,
    tensor::{Bytes, DType, Shape},
};
use burn_cubecl::{
    CubeDevice,
    cubecl::{self, calculate_cube_count_elemwise, prelude::*, server::Handle},
    kernel::into_contiguous,
    tensor::CubeTensor,
};
use bytemuck::Pod;

/// The same for every launch, since a kernel is compiled anew for each size.
const UNITS_PER_CUBE: usize = 256;
/// More than any array that a device grants has values.
const MOST_UNITS: usize = 1 << 31;
/// A warp. Where planes may be smaller, so is a team.
const LARGEST_TEAM: u32 = 32;
/// No backend binds an empty buffer.
const LEAST_BYTES: usize = 16;

/// A device, ready to take arrays and launches.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub client: Client,
    pub device: CubeDevice,
}

/// A row-major matrix of 32-bit values, without gaps.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub rows: usize,
    pub width: usize,
    tensor: CubeTensor,
}

impl Gpu {
    pub fn new(device: &CubeDevice) -> Self {
        Self { client: device.client(), device: device.clone() }
    }

    fn holding(tensor: &CubeTensor) -> Self {
        Self { client: tensor.client.clone(), device: tensor.device.clone() }
    }

    /// An array of leftover values, all of which a kernel overwrites. If it is too large, what is
    /// computed from it fails when it is [awaited](Self::wait_for).
    pub fn stale(&self, rows: usize, width: usize) -> Array {
        let bytes = self.request_for((4 * rows * width).max(LEAST_BYTES));
        self.array(self.client.empty(bytes), rows, width)
    }

    /// The least place past `len` values, and past 0, at which an array can start within another.
    pub fn aligned(&self, len: usize) -> usize {
        let bytes = (self.client.properties().memory.alignment as usize).max(LEAST_BYTES);
        len.max(1).next_multiple_of(bytes / 4)
    }

    /// The values as one column. Indices travel as f32 too: a kernel's signature gives them their type.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Array {
        let [array] = self.upload_together([words(values)]);
        array
    }

    /// A column for each list, in one transfer: a transfer costs more than a short list's values.
    pub fn upload_together<const N: usize>(&self, lists: [&[u32]; N]) -> [Array; N] {
        let len = lists.iter().map(|list| self.aligned(list.len())).sum();
        let (whole, mut values) = (self.stale(len, 1), Vec::with_capacity(len));
        let arrays = lists.map(|list| {
            let start = values.len();
            values.extend_from_slice(list);
            values.resize(start + self.aligned(list.len()), 0);
            whole.part(start, list.len(), 1)
        });
        self.client.write(whole.handle(), Bytes::from_elems(values));
        arrays
    }

    fn array(&self, handle: Handle, rows: usize, width: usize) -> Array {
        Array { rows, width, tensor: self.tensor(handle, Shape::new([rows, width])) }
    }

    fn tensor(&self, handle: Handle, shape: Shape) -> CubeTensor {
        let (client, device) = (self.client.clone(), self.device.clone());
        CubeTensor::new_contiguous(client, device, shape, handle, DType::F32)
    }

    /// Calls `launch` for at least this many units, unless that is none.
    pub fn launch(&self, units: usize, launch: impl FnOnce(&Client, CubeCount, CubeDim)) {
        // Only a refused array asks for more. Its launch never runs, but passes the failure on.
        let (units, cube) = (units.min(MOST_UNITS), CubeDim::new_1d(UNITS_PER_CUBE as u32));
        if units > 0 {
            launch(&self.client, calculate_cube_count_elemwise(&self.client, units, cube), cube);
        }
    }

    /// The most neighbouring units that are sure to share a plane, and so can share one of `rows`.
    pub fn team(&self, rows: usize) -> usize {
        let plane = self.client.properties().hardware.plane_size_min.clamp(1, LARGEST_TEAM);
        (MOST_UNITS / rows.next_power_of_two()).clamp(1, plane as usize)
    }
}

pub(super) fn words<T: Pod>(values: &[T]) -> &[u32] {
    const { assert!(size_of::<T>() == 4) };
    bytemuck::cast_slice(values)
}

impl From<CubeTensor> for Array {
    fn from(tensor: CubeTensor) -> Self {
        let [rows, width] = tensor.shape().dims();
        let gpu = Gpu::holding(&tensor);
        // One of burn's may be too large for the kernels, and is then refused like our own.
        if !(1..=gpu.array_limit()).contains(&(4 * rows * width)) {
            return gpu.stale(rows, width);
        }
        Self { rows, width, tensor: into_contiguous(tensor) }
    }
}

impl From<Array> for CubeTensor {
    fn from(array: Array) -> Self {
        array.tensor
    }
}

impl Array {
    pub fn gpu(&self) -> Gpu {
        Gpu::holding(&self.tensor)
    }

    pub fn handle(&self) -> &Handle {
        &self.tensor.handle
    }

    pub fn arg(&self) -> BufferArg {
        self.tensor.clone().into_buffer_arg()
    }

    /// The values from an [aligned](Gpu::aligned) `start` on, as a matrix of another shape.
    pub fn part(&self, start: usize, rows: usize, width: usize) -> Self {
        let (bytes, held) = (4 * rows * width, self.handle().size_in_used() as usize);
        assert!(4 * start + bytes <= held, "a part cannot be larger than its array");
        let unused = held.saturating_sub(4 * start + bytes.max(LEAST_BYTES));
        let handle = self.handle().clone().offset_start(4 * start as u64);
        self.gpu().array(handle.offset_end(unused as u64), rows, width)
    }

    /// As a stack of matrices of `rows` rows.
    pub fn stacked(&self, rows: usize) -> CubeTensor {
        self.gpu().tensor(self.handle().clone(), Shape::new([self.rows / rows, rows, self.width]))
    }
}

/// The most floats, up to 4, that one load can take from rows of this width.
pub(crate) fn vector_size(width: usize) -> usize {
    1 << width.trailing_zeros().min(2)
}

/// The sum over a team, which each of its units gets. All of them must call it.
#[cube]
pub(crate) fn team_sum(value: f32, #[comptime] team: usize) -> f32 {
    let mut sum = value;
    #[unroll]
    for level in 0..comptime![team.ilog2()] {
        sum += plane_shuffle_xor(sum, 1u32 << level);
    }
    sum
}

/// As [`team_sum`], for the largest value.
#[cube]
pub(crate) fn team_max(value: f32, #[comptime] team: usize) -> f32 {
    let mut largest = value;
    #[unroll]
    for level in 0..comptime![team.ilog2()] {
        largest = largest.max(plane_shuffle_xor(largest, 1u32 << level));
    }
    largest
}
