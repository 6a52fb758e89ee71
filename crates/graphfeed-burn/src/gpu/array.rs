//! Matrices in a GPU's memory, and the shape of a launch over them.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};
use burn_cubecl::{
    CubeDevice,
    cubecl::{self, calculate_cube_count_elemwise, prelude::*, server::Handle},
    kernel::into_contiguous,
    tensor::CubeTensor,
};
use bytemuck::Pod;

/// The same for every launch, since a kernel is compiled anew for each size.
const UNITS_PER_CUBE: u32 = 256;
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

    /// An array of leftover values, all of which a kernel overwrites.
    pub fn stale(&self, rows: usize, width: usize) -> Array {
        let len = rows * width;
        assert!(
            u32::try_from(len).is_ok(),
            "{rows} rows of {width} are too many for one GPU array"
        );
        self.array(self.client.empty((4 * len).max(LEAST_BYTES)), rows, width)
    }

    /// The values as one column. Indices travel as f32 too: a kernel's signature gives them their type.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Array {
        const { assert!(size_of::<T>() == 4) };
        if values.is_empty() {
            return self.stale(0, 1);
        }
        self.array(self.client.create_from_slice(bytemuck::cast_slice(values)), values.len(), 1)
    }

    fn array(&self, handle: Handle, rows: usize, width: usize) -> Array {
        Array { rows, width, tensor: self.tensor(handle, Shape::new([rows, width])) }
    }

    fn tensor(&self, handle: Handle, shape: Shape) -> CubeTensor {
        CubeTensor::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            shape,
            handle,
            DType::F32,
        )
    }

    /// Calls `launch` for at least this many units, unless that is none.
    pub fn launch(&self, units: usize, launch: impl FnOnce(&Client, CubeCount, CubeDim)) {
        assert!(units < i32::MAX as usize, "{units} units are too many for one launch");
        if units > 0 {
            let cube = CubeDim::new_1d(UNITS_PER_CUBE);
            launch(&self.client, calculate_cube_count_elemwise(&self.client, units, cube), cube);
        }
    }

    /// The most neighbouring units that are sure to share a plane, and so can share a row.
    pub fn team(&self) -> usize {
        self.client.properties().hardware.plane_size_min.clamp(1, LARGEST_TEAM) as usize
    }
}

impl From<CubeTensor> for Array {
    fn from(tensor: CubeTensor) -> Self {
        let [rows, width] = tensor.shape().dims();
        if rows * width == 0 {
            return Gpu::new(&tensor.device).stale(rows, width);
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
        Gpu { client: self.tensor.client.clone(), device: self.tensor.device.clone() }
    }

    pub fn handle(&self) -> &Handle {
        &self.tensor.handle
    }

    pub fn arg(&self) -> BufferArg {
        self.tensor.clone().into_buffer_arg()
    }

    /// The first values, as a matrix of another shape.
    pub fn viewed(&self, rows: usize, width: usize) -> Self {
        let (bytes, held) = (4 * rows * width, self.handle().size_in_used() as usize);
        assert!(bytes <= held, "a view cannot be larger than its array");
        let unused = held.saturating_sub(bytes.max(LEAST_BYTES));
        self.gpu().array(self.handle().clone().offset_end(unused as u64), rows, width)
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
