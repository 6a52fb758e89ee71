use std::sync::Arc;

use graphfeed_kernels::{
    Matrix, View,
    product::{Sparse, add_scaled},
};
use graphfeed_sample::LocalEdges;

use super::{Kernel, by_blocks, each_row};

/// `Ax` with the batch's weights, or `[x, Ax]` for the destinations if `joined`.
#[derive(Debug)]
pub(crate) struct Aggregate {
    pub edges: Arc<LocalEdges>,
    pub joined: bool,
}

impl Kernel for Aggregate {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, loops) = (inputs[0], self.edges.loop_weights());
        let product = self.edges.sparse().times(x);
        let (destinations, width) = (self.edges.destinations(), x.width());
        if self.joined {
            return by_blocks(destinations, 2 * width, |rows, out| {
                product.join(rows, |row| row, loops, out)
            });
        }
        by_blocks(destinations, width, |rows, out| {
            product.write(rows.clone(), out, width);
            if let Some(loops) = loops {
                each_row(
                    rows,
                    out,
                    #[inline(always)]
                    |row, out| add_scaled(out, loops[row], x.row(row)),
                );
            }
        })
    }

    fn backward(
        &self,
        inputs: &[View],
        _: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (width, loops) = (inputs[0].width(), self.edges.loop_weights());
        let to_aggregate = gradient.columns(gradient.width() - width..gradient.width());
        let product = self.edges.by_source().sparse().times(to_aggregate);
        let to_x = by_blocks(inputs[0].rows(), width, |rows, out| {
            product.write(rows.clone(), out, width);
            let destinations = rows.start..rows.end.min(gradient.rows());
            let out = &mut out[..destinations.len() * width];
            each_row(
                destinations,
                out,
                #[inline(always)]
                |row, out| {
                    if self.joined {
                        add_scaled(out, 1.0, gradient.row(row));
                    }
                    if let Some(loops) = loops {
                        add_scaled(out, loops[row], to_aggregate.row(row));
                    }
                },
            );
        });
        vec![Some(to_x)]
    }
}

/// The plain sum of each destination's sources, whatever the batch's weights.
#[derive(Debug)]
pub(crate) struct Sum(pub Arc<LocalEdges>);

pub(super) fn unweighted_product(sparse: Sparse, x: View) -> Matrix {
    let product = Sparse { values: None, row_scales: None, ..sparse }.times(x);
    by_blocks(sparse.offsets.len() - 1, x.width(), |rows, out| product.write(rows, out, x.width()))
}

impl Kernel for Sum {
    fn forward(&self, inputs: &[View]) -> Matrix {
        unweighted_product(self.0.sparse(), inputs[0])
    }

    fn backward(&self, _: &[View], _: View, gradient: View, _: &[bool]) -> Vec<Option<Matrix>> {
        vec![Some(unweighted_product(self.0.by_source().sparse(), gradient))]
    }
}

/// The largest of each destination's sources, column by column; 0 if it has none.
#[derive(Debug)]
pub(crate) struct Max(pub Arc<LocalEdges>);

impl Kernel for Max {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, sources) = (inputs[0], self.0.sources());
        by_blocks(self.0.destinations(), x.width(), |rows, out| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    let sources = &sources[self.0.range(row)];
                    out.fill(if sources.is_empty() { 0.0 } else { f32::NEG_INFINITY });
                    for source in sources {
                        for (out, &value) in out.iter_mut().zip(x.row(source.index())) {
                            *out = if value > *out || value.is_nan() { value } else { *out };
                        }
                    }
                },
            );
        })
    }

    /// Sources that tie for the largest value share its gradient equally.
    fn backward(
        &self,
        inputs: &[View],
        output: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (x, sources, transpose) = (inputs[0], self.0.sources(), self.0.by_source().sparse());
        let shares = by_blocks(output.rows(), x.width(), |rows, out| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    out.fill(0.0);
                    for source in &sources[self.0.range(row)] {
                        for (ties, (value, largest)) in
                            out.iter_mut().zip(x.row(source.index()).iter().zip(output.row(row)))
                        {
                            *ties += f32::from(value == largest);
                        }
                    }
                    out.iter_mut()
                        .zip(gradient.row(row))
                        .for_each(|(out, gradient)| *out = gradient / out.max(1.0));
                },
            );
        });
        let shares = shares.view();
        let to_x = by_blocks(x.rows(), x.width(), |rows, out| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    out.fill(0.0);
                    for &to in &transpose.columns
                        [transpose.offsets[row] as usize..transpose.offsets[row + 1] as usize]
                    {
                        let won = output.row(to as usize).iter().zip(shares.row(to as usize));
                        for ((out, value), (largest, &share)) in
                            out.iter_mut().zip(x.row(row)).zip(won)
                        {
                            *out += if value == largest { share } else { 0.0 };
                        }
                    }
                },
            );
        });
        vec![Some(to_x)]
    }
}
