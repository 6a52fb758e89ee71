//! Messages that are as wide as a row. Each is made where it is used, and again for its gradient,
//! so that no array of edges by width exists.
//!
//! `order` gives, for each entry of `by_source`, its edge.

use super::attention::by_destination;
use crate::{
    Buffer, Matrix, Precision, View,
    parallel::{by_blocks, by_blocks_summing, each_row},
    product::{Sparse, add_scaled},
    simd::sum_pairs,
};

/// GATv2's scores: for each edge and head, `attention · leaky_relu(source + destination)`.
#[derive(Clone, Copy)]
pub struct AdditiveScores<'a> {
    /// A row for each source.
    pub sources: View<'a>,
    /// A row for each destination.
    pub destinations: View<'a>,
    /// A factor for each column.
    pub attention: &'a [f32],
    /// How many equal shares the columns form.
    pub heads: usize,
    /// The leaky ReLU's.
    pub slope: f32,
}

impl AdditiveScores<'_> {
    fn share(self) -> usize {
        (self.attention.len() / self.heads).max(1)
    }

    /// `[edges, heads]`.
    pub fn forward(self, edges: Sparse) -> Matrix {
        let (share, slope) = (self.share(), self.slope);
        by_destination(edges, self.heads, |row, range, out| {
            let own = self.destinations.row(row);
            each_row(
                range,
                out,
                #[inline(always)]
                |edge, out| {
                    let other = self.sources.row(edges.columns[edge] as usize);
                    for (head, out) in out.iter_mut().enumerate() {
                        let columns = head * share..(head + 1) * share;
                        let rows = [own, other, self.attention].map(|row| &row[columns.clone()]);
                        *out = leaky_dot(rows, slope);
                    }
                },
            );
        })
    }

    /// The gradients of `sources`, `destinations` and `attention`.
    pub fn backward(
        self,
        edges: Sparse,
        (by_source, order): (Sparse, &[u32]),
        gradient: View,
    ) -> [Matrix; 3] {
        let (to_sources, mut to_attention) =
            self.to_one_end(by_source, |entry| gradient.row(order[entry] as usize));
        let swapped = Self { sources: self.destinations, destinations: self.sources, ..self };
        let (to_destinations, rest) = swapped.to_one_end(edges, |edge| gradient.row(edge));
        add_scaled(to_attention.values_mut(), 1.0, rest.values());
        [to_sources, to_destinations, to_attention]
    }

    /// The gradient of `sources`, and their part in that of `attention`.
    fn to_one_end<'a>(
        self,
        by_source: Sparse,
        gradient: impl Fn(usize) -> &'a [f32] + Sync,
    ) -> (Matrix, Matrix) {
        let (width, share, slope) = (self.attention.len(), self.share(), self.slope);
        by_blocks_summing([by_source.rows(), width], Precision::F32, width, &|rows, out, sums| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    let own = self.sources.row(row);
                    out.fill(0.0);
                    for entry in by_source.range(row) {
                        let other = self.destinations.row(by_source.columns[entry] as usize);
                        for (head, &whole) in gradient(entry).iter().enumerate() {
                            let columns = head * share..(head + 1) * share;
                            let ends = own[columns.clone()].iter().zip(&other[columns.clone()]);
                            let leaked = whole * slope;
                            for (out, (own, other)) in out[columns].iter_mut().zip(ends) {
                                *out += if own + other < 0.0 { leaked } else { whole };
                            }
                        }
                    }
                    let factors = own.iter().zip(self.attention);
                    for ((out, sum), (own, attention)) in
                        out.iter_mut().zip(&mut *sums).zip(factors)
                    {
                        *sum += *out * own;
                        *out *= attention;
                    }
                },
            );
        })
    }
}

/// `weights · leaky_relu(a + b)`, in 8 lanes, as a head is often narrow.
#[inline(always)]
fn leaky_dot([a, b, weights]: [&[f32]; 3], slope: f32) -> f32 {
    let term = |sum: f32, weight: f32| weight * if sum < 0.0 { sum * slope } else { sum };
    let (a, b, weights) = (a.as_chunks::<8>(), b.as_chunks::<8>(), weights.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for ((a, b), weights) in a.0.iter().zip(b.0).zip(weights.0) {
        (0..8).for_each(|lane| lanes[lane] += term(a[lane] + b[lane], weights[lane]));
    }
    for half in [4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    let rest = a.1.iter().zip(b.1).zip(weights.1);
    rest.fold(lanes[0], |sum, ((a, b), &weight)| sum + term(a + b, weight))
}

/// GINE's aggregation: each destination's weighted sum of `relu(source + edge's features × weight)`.
#[derive(Clone, Copy)]
pub struct RectifiedSum<'a> {
    /// A row for each source.
    pub x: View<'a>,
    /// A row for each edge. Its zeros cost nothing.
    pub features: View<'a>,
    /// `[features, width]`.
    pub weight: View<'a>,
}

impl RectifiedSum<'_> {
    #[inline(always)]
    fn nonzeros(self, edge: usize) -> impl Iterator<Item = (usize, f32)> {
        self.features.row(edge).iter().copied().enumerate().filter(|&(_, value)| value != 0.0)
    }

    /// An edge's message before the ReLU.
    #[inline(always)]
    fn message(self, source: usize, edge: usize, out: &mut [f32]) {
        out.copy_from_slice(self.x.row(source));
        for (column, value) in self.nonzeros(edge) {
            add_scaled(out, value, self.weight.row(column));
        }
    }

    /// The gradient of that message, which is multiplied by `scale` on its way to `gradient`.
    #[inline(always)]
    fn to_message(self, at: (usize, usize), scale: f32, gradient: &[f32], out: &mut [f32]) {
        self.message(at.0, at.1, out);
        for (out, gradient) in out.iter_mut().zip(gradient) {
            *out = if *out > 0.0 { scale * gradient } else { 0.0 };
        }
    }

    /// A row for each destination.
    pub fn forward(self, edges: Sparse, precision: Precision) -> Matrix {
        by_blocks([edges.rows(), self.x.width()], precision, &|rows, out| {
            let message = &mut *Buffer::stale(self.x.width());
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    out.fill(0.0);
                    for edge in edges.range(row) {
                        let scale = edges.value(row, edge);
                        self.message(edges.columns[edge] as usize, edge, message);
                        for (out, &value) in out.iter_mut().zip(&*message) {
                            *out += scale * if value < 0.0 { 0.0 } else { value };
                        }
                    }
                },
            );
        })
    }

    /// The gradients of `x` and `weight`.
    pub fn backward(self, (by_source, order): (Sparse, &[u32]), gradient: View) -> [Matrix; 2] {
        let (inputs, width) = (self.weight.rows(), self.x.width());
        let fill = |rows, out: &mut [f32], sums: &mut [f32]| {
            let to_message = &mut *Buffer::stale(width);
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    out.fill(0.0);
                    for entry in by_source.range(row) {
                        let (edge, to) = (order[entry] as usize, by_source.columns[entry] as usize);
                        let scale = by_source.value(row, entry);
                        self.to_message((row, edge), scale, gradient.row(to), to_message);
                        add_scaled(out, 1.0, to_message);
                        for (column, value) in self.nonzeros(edge) {
                            add_scaled(&mut sums[column * width..], value, to_message);
                        }
                    }
                },
            );
        };
        let (to_x, sums) =
            by_blocks_summing([by_source.rows(), width], Precision::F32, inputs * width, &fill);
        [to_x, sums.reshaped(inputs, width)]
    }

    /// The gradient of `features`.
    pub fn to_features(self, edges: Sparse, gradient: View) -> Matrix {
        by_destination(edges, self.weight.rows(), |row, range, out| {
            let to_message = &mut *Buffer::stale(self.x.width());
            each_row(
                range,
                out,
                #[inline(always)]
                |edge, out| {
                    let at = (edges.columns[edge] as usize, edge);
                    self.to_message(at, edges.value(row, edge), gradient.row(row), to_message);
                    for (column, out) in out.iter_mut().enumerate() {
                        *out = sum_pairs(to_message, self.weight.row(column), |a, b| a * b);
                    }
                },
            );
        })
    }
}
