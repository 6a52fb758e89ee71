//! Kernels that pick, combine and add up rows. A unit owns one vector of the output.

use burn_cubecl::cubecl::{self, prelude::*};

use super::{
    array::{Array, vector_size},
    reduce::index_in,
};

/// The rows that one unit adds up. More would leave the device idle, and fewer take more launches.
const FOLDED_ROWS: usize = 32;

/// The rows of an array that `indices` name, or all of them.
#[derive(Clone, Copy)]
pub(crate) struct Picked<'a> {
    array: &'a Array,
    indices: Option<&'a Array>,
}

impl Array {
    pub fn all(&self) -> Picked<'_> {
        Picked { array: self, indices: None }
    }

    pub fn at<'a>(&'a self, indices: &'a Array) -> Picked<'a> {
        Picked { array: self, indices: Some(indices) }
    }

    /// `[1, width]`, added up in a fixed order. burn's own sum takes a unit a column, or atomics.
    pub fn column_sums(&self) -> Array {
        let (gpu, vector) = (self.gpu(), vector_size(self.width));
        let (sums, lanes) =
            (gpu.stale(self.rows.div_ceil(FOLDED_ROWS).max(1), self.width), self.width / vector);
        gpu.launch(sums.rows * lanes, |client, cubes, cube| {
            fold::launch(
                client,
                cubes,
                cube,
                vector,
                self.arg(),
                sums.arg(),
                self.rows,
                sums.rows,
                lanes,
            );
        });
        if sums.rows == 1 { sums } else { sums.column_sums() }
    }
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Sum,
    Difference,
    Product,
    Quotient,
    ExpOfDifference,
    /// The first over the second, or over 1 if that is larger.
    PerCount,
}

impl Picked<'_> {
    fn rows(self) -> usize {
        self.indices.unwrap_or(self.array).rows
    }

    fn indices(self) -> Option<BufferArg> {
        self.indices.map(Array::arg)
    }

    pub fn copied(self) -> Array {
        self.padded(self.rows())
    }

    /// A copy with zeros up to `rows`.
    pub fn padded(self, rows: usize) -> Array {
        let (gpu, width) = (self.array.gpu(), self.array.width);
        let (out, vector) = (gpu.stale(rows, width), vector_size(width));
        let lanes = width / vector;
        gpu.launch(rows * lanes, |client, cubes, cube| {
            let (x, indices) = (self.array.arg(), self.indices().into());
            copy::launch(
                client,
                cubes,
                cube,
                vector,
                x,
                indices,
                out.arg(),
                self.rows(),
                rows,
                lanes,
            );
        });
        out
    }

    pub fn with(self, function: Function, other: Picked) -> Array {
        let (gpu, rows, width) = (self.array.gpu(), self.rows(), self.array.width);
        let (out, vector) = (gpu.stale(rows, width), vector_size(width));
        let lanes = width / vector;
        gpu.launch(rows * lanes, |client, cubes, cube| {
            combine::launch(
                client,
                cubes,
                cube,
                vector,
                self.array.arg(),
                self.indices().into(),
                other.array.arg(),
                other.indices().into(),
                out.arg(),
                rows,
                lanes,
                function,
            );
        });
        out
    }
}

#[cube(launch)]
fn copy<N: Size>(
    x: &[Vector<f32, N>],
    indices: ComptimeOption<&[u32]>,
    out: &mut [Vector<f32, N>],
    rows: usize,
    out_rows: usize,
    lanes: usize,
) {
    let (row, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if row < rows {
        out[ABSOLUTE_POS] = x[index_in(&indices, row) * lanes + lane];
    } else if row < out_rows {
        out[ABSOLUTE_POS] = Vector::new(0.0f32);
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn combine<N: Size>(
    first: &[Vector<f32, N>],
    first_indices: ComptimeOption<&[u32]>,
    second: &[Vector<f32, N>],
    second_indices: ComptimeOption<&[u32]>,
    out: &mut [Vector<f32, N>],
    rows: usize,
    lanes: usize,
    #[comptime] function: Function,
) {
    let (row, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if row < rows {
        let a = first[index_in(&first_indices, row) * lanes + lane];
        let b = second[index_in(&second_indices, row) * lanes + lane];
        out[ABSOLUTE_POS] = match function {
            Function::Sum => a + b,
            Function::Difference => a - b,
            Function::Product => a * b,
            Function::Quotient => a / b,
            Function::ExpOfDifference => (a - b).exp(),
            Function::PerCount => a / b.max(Vector::new(1.0f32)),
        };
    }
}

#[cube(launch)]
fn fold<N: Size>(
    x: &[Vector<f32, N>],
    sums: &mut [Vector<f32, N>],
    rows: usize,
    groups: usize,
    lanes: usize,
) {
    let (group, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if group < groups {
        let mut sum = Vector::<f32, N>::new(0.0f32);
        for row in group * FOLDED_ROWS..rows.min((group + 1) * FOLDED_ROWS) {
            sum += x[row * lanes + lane];
        }
        sums[ABSOLUTE_POS] = sum;
    }
}
