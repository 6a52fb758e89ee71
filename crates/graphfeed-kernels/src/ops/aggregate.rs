//! Sums and maxima over each destination's sources.

use crate::{
    Matrix, View,
    parallel::{by_blocks, by_rows, each_row},
    product::{Sparse, add_scaled},
};

/// `Ax`, where `loops` weighs each destination's own row; or `[x, Ax]` for the destinations if `joined`.
pub fn aggregate(edges: Sparse, loops: Option<&[f32]>, joined: bool, x: View) -> Matrix {
    let (product, width) = (edges.times(x), x.width());
    if joined {
        return by_blocks(edges.rows(), 2 * width, |rows, out| {
            product.join(rows, |row| row, loops, out)
        });
    }
    by_blocks(edges.rows(), width, |rows, out| {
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

/// The gradient of [`aggregate`]'s `x`.
pub fn aggregate_backward(
    by_source: Sparse,
    loops: Option<&[f32]>,
    joined: bool,
    gradient: View,
) -> Matrix {
    let width = gradient.width() / if joined { 2 } else { 1 };
    let to_aggregate = gradient.columns(gradient.width() - width..gradient.width());
    let product = by_source.times(to_aggregate);
    by_blocks(by_source.rows(), width, |rows, out| {
        product.write(rows.clone(), out, width);
        let destinations = rows.start..rows.end.min(gradient.rows());
        let out = &mut out[..destinations.len() * width];
        each_row(
            destinations,
            out,
            #[inline(always)]
            |row, out| {
                if joined {
                    add_scaled(out, 1.0, gradient.row(row));
                }
                if let Some(loops) = loops {
                    add_scaled(out, loops[row], to_aggregate.row(row));
                }
            },
        );
    })
}

/// The plain sum of each destination's sources, whatever the weights. Its gradient is the sum by source.
pub fn sum(edges: Sparse, x: View) -> Matrix {
    aggregate(Sparse { values: None, row_scales: None, ..edges }, None, false, x)
}

/// The largest of each destination's sources, column by column; 0 if it has none.
pub fn max(edges: Sparse, x: View) -> Matrix {
    by_rows(
        edges.rows(),
        x.width(),
        #[inline(always)]
        |row, out| {
            let sources = &edges.columns[edges.range(row)];
            out.fill(if sources.is_empty() { 0.0 } else { f32::NEG_INFINITY });
            for &source in sources {
                for (out, &value) in out.iter_mut().zip(x.row(source as usize)) {
                    *out = if value > *out || value.is_nan() { value } else { *out };
                }
            }
        },
    )
}

/// The gradient of [`max`]'s `x`. Sources that tie for the largest value share its gradient equally.
pub fn max_backward(
    edges: Sparse,
    by_source: Sparse,
    x: View,
    output: View,
    gradient: View,
) -> Matrix {
    let shares = by_rows(
        output.rows(),
        x.width(),
        #[inline(always)]
        |row, out| {
            out.fill(0.0);
            for &source in &edges.columns[edges.range(row)] {
                let pairs = x.row(source as usize).iter().zip(output.row(row));
                for (ties, (value, largest)) in out.iter_mut().zip(pairs) {
                    *ties += f32::from(value == largest);
                }
            }
            for (out, gradient) in out.iter_mut().zip(gradient.row(row)) {
                *out = gradient / out.max(1.0);
            }
        },
    );
    let shares = shares.view();
    by_rows(
        x.rows(),
        x.width(),
        #[inline(always)]
        |row, out| {
            out.fill(0.0);
            for &to in &by_source.columns[by_source.range(row)] {
                let won = output.row(to as usize).iter().zip(shares.row(to as usize));
                for ((out, value), (largest, &share)) in out.iter_mut().zip(x.row(row)).zip(won) {
                    *out += if value == largest { share } else { 0.0 };
                }
            }
        },
    )
}
