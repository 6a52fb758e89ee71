//! The kernel behind every sparse operation: for each row of a sparse matrix, a sum or maximum.
//!
//! A unit owns one vector of one output row, so neighbouring units read neighbouring memory, and
//! nothing is written twice: there are no atomics, and sums have a fixed order.
//!
//! A hub would keep its units busy long after the rest had finished. So the entries are cut into
//! equal pieces, whatever their rows. A first launch reduces each piece that lies within one row,
//! and the row then takes that result in place of its entries. With pieces of the square root of
//! the longest row, no unit reads more than three times that.

use burn_cubecl::cubecl::{self, prelude::*};

use super::{
    array::{Array, vector_size},
    edges::Groups,
};

/// Below this, a second launch costs more than it saves.
const SHORTEST_PIECE: usize = 64;

/// What an entry in row `r` and column `c` contributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// `x[c]` times the entry's value, to a sum.
    #[default]
    Weighted,
    /// `x[c]`, to a maximum, which is 0 for an empty row.
    Largest,
}

/// How `[x, Ax]` enters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Join {
    #[default]
    None,
    /// The output is `[x, Ax]`.
    Output,
    /// `x` is that output's gradient: its right half is reduced, and its left half added.
    Gradient,
}

/// The settings of a reduction. By default it is the product with the sparse matrix.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reduction<'a> {
    pub term: Term,
    pub join: Join,
    /// Adds `loop_weights[r] * x[r]`, for as many rows as it has.
    pub loop_weights: Option<&'a Array>,
    /// A row for each entry, and a column for each equal share of `x`'s columns.
    pub head_weights: Option<&'a Array>,
    /// An entry counts as 1 where `x[c]` equals `compared[r]`, and elsewhere as 0.
    pub compared: Option<&'a Array>,
    /// It counts as `shares[c]` instead of 1.
    pub shares: Option<&'a Array>,
}

impl Reduction<'_> {
    pub fn run(self, groups: &Groups, x: &Array) -> Array {
        let (gpu, rows) = (x.gpu(), groups.rows());
        let width = if self.join == Join::Gradient { x.width / 2 } else { x.width };
        let heads = self.head_weights.map_or(1, |weights| weights.width);
        let vector = vector_size(width / heads);
        let (lanes, piece) = (width / vector, groups.longest.isqrt().max(SHORTEST_PIECE));
        let pieces = if groups.longest > 2 * piece { groups.entries / piece } else { 0 };
        let own_rows = self.loop_weights.map_or(rows, |weights| weights.rows).min(x.rows);
        let optional = |array: Option<&Array>| array.map(Array::arg);
        let launch = |count: usize, of_pieces: bool, partials: &Array, out: &Array| {
            gpu.launch(count * lanes, |client, cubes, cube| {
                reduce::launch(
                    client,
                    cubes,
                    cube,
                    vector,
                    groups.offsets.arg(),
                    optional(groups.columns.as_ref()).into(),
                    optional(self.head_weights.or(groups.values.as_ref())).into(),
                    optional(groups.row_scales.as_ref()).into(),
                    optional(self.loop_weights).into(),
                    x.arg(),
                    optional(self.compared).into(),
                    optional(self.shares).into(),
                    partials.arg(),
                    out.arg(),
                    SizesLaunch::new(count, rows, own_rows, lanes, heads, piece),
                    u32::from(of_pieces),
                    self.term,
                    self.join,
                );
            });
        };
        let partials = gpu.stale(pieces, width);
        launch(pieces, true, x, &partials);
        let out = gpu.stale(rows, if self.join == Join::Output { 2 * width } else { width });
        launch(rows, false, &partials, &out);
        out
    }
}

#[derive(CubeLaunch, CubeType)]
struct Sizes {
    /// The pieces or rows of this launch.
    count: usize,
    rows: usize,
    /// The first rows, which `x` has too.
    own_rows: usize,
    /// The vectors in a row.
    lanes: usize,
    heads: usize,
    piece: usize,
}

/// Both launches are one kernel, so that the first hub of a run causes no compilation.
#[allow(clippy::manual_is_multiple_of, reason = "a kernel has only the operators")]
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn reduce<N: Size>(
    offsets: &[u32],
    columns: ComptimeOption<&[u32]>,
    values: ComptimeOption<&[f32]>,
    row_scales: ComptimeOption<&[f32]>,
    loop_weights: ComptimeOption<&[f32]>,
    x: &[Vector<f32, N>],
    compared: ComptimeOption<&[Vector<f32, N>]>,
    shares: ComptimeOption<&[Vector<f32, N>]>,
    partials: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    sizes: Sizes,
    of_pieces: u32,
    #[comptime] term: Term,
    #[comptime] join: Join,
) {
    let (lanes, piece) = (sizes.lanes, sizes.piece);
    let (index, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if index >= sizes.count {
        terminate!();
    }
    let mut row = index;
    if of_pieces == 1 {
        row = row_of(offsets, sizes.rows, index * piece);
    }
    let mut entry = offsets[row] as usize;
    let mut end = offsets[row + 1] as usize;
    let is_empty = entry == end;
    let is_hub = end - entry > 2 * piece;
    if of_pieces == 1 {
        entry = index * piece;
        if !is_hub || entry + piece > end {
            terminate!();
        }
        end = entry + piece;
    }

    // `x[c * stride + read]` is this unit's part of row `c`.
    let halves = comptime![if join == Join::Gradient { 2usize } else { 1usize }];
    let (stride, read) = (halves * lanes, (halves - 1) * lanes + lane);
    let head = lane / (lanes / sizes.heads);
    let zero = Vector::<f32, N>::new(0.0f32);
    let mut total = zero;
    if comptime![term == Term::Largest] {
        total = Vector::new(f32::reinterpret(0xff80_0000u32));
    }
    while entry < end {
        // CubeCL needs a first value.
        #[allow(unused_assignments)]
        let mut next = zero;
        if of_pieces == 0 && is_hub && entry % piece == 0 && entry + piece <= end {
            next = partials[entry / piece * lanes + lane];
            entry += piece;
        } else {
            let column = index_in(&columns, entry);
            next = x[column * stride + read];
            #[comptime]
            if let ComptimeOption::Some(values) = &values {
                next *= Vector::new(values[entry * sizes.heads + head]);
            }
            #[comptime]
            if let ComptimeOption::Some(compared) = &compared {
                #[comptime]
                let share = match &shares {
                    ComptimeOption::Some(shares) => shares[column * lanes + lane],
                    ComptimeOption::None => Vector::new(1.0f32),
                };
                next = select_many(next.equal(&compared[row * lanes + lane]), share, zero);
            }
            entry += 1;
        }
        if comptime![term == Term::Largest] {
            total = select_many(next.greater_than(&total).or(next.is_nan()), next, total);
        } else {
            total += next;
        }
    }
    if of_pieces == 1 {
        out[ABSOLUTE_POS] = total;
        terminate!();
    }

    if is_empty {
        total = zero;
    }
    #[comptime]
    if let ComptimeOption::Some(scales) = &row_scales {
        total *= Vector::new(scales[row]);
    }
    if row < sizes.own_rows {
        #[comptime]
        if let ComptimeOption::Some(weights) = &loop_weights {
            total += Vector::new(weights[row]) * x[row * stride + read];
        }
        if comptime![join == Join::Gradient] {
            total += x[row * stride + lane];
        }
    }
    if comptime![join == Join::Output] {
        out[2 * row * lanes + lane] = x[ABSOLUTE_POS];
        out[(2 * row + 1) * lanes + lane] = total;
    } else {
        out[ABSOLUTE_POS] = total;
    }
}

/// The row that has `entry`.
#[cube]
fn row_of(offsets: &[u32], rows: usize, entry: usize) -> usize {
    let mut low = 0usize;
    let mut high = rows;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if offsets[middle] as usize <= entry {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

/// `indices[place]`, or without indices the place itself.
#[cube]
pub(super) fn index_in(indices: &ComptimeOption<&[u32]>, place: usize) -> usize {
    #[comptime]
    match indices {
        ComptimeOption::Some(indices) => indices[place] as usize,
        ComptimeOption::None => place,
    }
}
