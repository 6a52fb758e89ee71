use ndarray::{Axis, concatenate, s};

use super::{Edges, WIDTHS, assert_close, matrix, on_every_path, plain, sparse_matrix};
use crate::{Matrix, matmul::nonzeros::Nonzeros, product::Sparse};

/// With few edges for each row of `x` it is read in place, and with many it is cut into strips.
#[test]
fn sparse_products() {
    on_every_path(|| {
        for (edges, width) in [6, 60].into_iter().flat_map(|degree| WIDTHS.map(|w| (degree, w))) {
            let (edges, x, scales) =
                (Edges::random(20, 24, edges), matrix(0, 24, width), matrix(1, 20, 1));
            let scaled =
                Sparse { values: None, row_scales: Some(scales.values()), ..edges.sparse() };
            for (sparse, dense) in [
                (edges.sparse(), edges.dense(|entry| edges.weights[entry])),
                (scaled, edges.dense(|_| 1.0) * plain(&scales)),
            ] {
                let mut out = Matrix::stale(20, width);
                sparse.times(x.view()).write(0..20, out.values_mut(), width);
                assert_close(&out, &dense.dot(&plain(&x)));

                let (ids, mut joined) =
                    (Vec::from_iter((0..24).rev()), Matrix::stale(20, 2 * width));
                let product = sparse.times_rows(x.operand(), &ids);
                product.join(0..20, |row| 23 - row, Some(scales.values()), joined.values_mut());
                let reversed = plain(&x).slice_move(s![..;-1, ..]);
                let own = reversed.slice(s![..20, ..]);
                assert_close(
                    &joined,
                    &concatenate![Axis(1), own, dense.dot(&reversed) + plain(&scales) * own],
                );
            }
        }
    });
}

/// Features on disk must give the bits that features in memory do.
#[test]
fn a_product_by_blocks_has_the_bits_of_a_whole_one() {
    on_every_path(|| {
        for width in WIDTHS {
            let (edges, x) = (Edges::random(20, 24, 12), matrix(0, 24, width));
            let (mut sums, mut cursors) = (Matrix::zeros(20, width), edges.offsets[..20].to_vec());
            for rows in [0..7, 7..8, 8..24] {
                let block = x.view().slice(rows.clone());
                edges.sparse().add_block(block, rows.start, &mut cursors, sums.values_mut());
            }
            assert_close(&sums, &edges.dense(|entry| edges.weights[entry]).dot(&plain(&x)));
            let mut whole = Matrix::stale(20, width);
            edges.sparse().times(x.view()).write(0..20, whole.values_mut(), width);
            assert_eq!(sums, whole);
        }
    });
}

#[test]
fn products_that_skip_zeros() {
    on_every_path(|| {
        for (share, width) in [(0.02, 16), (0.02, 41), (0.3, 17), (0.3, 133), (1.0, 230)] {
            let a = sparse_matrix(0, 70, 67, share);
            let (b, mut out) = (matrix(1, 67, width), matrix(2, 70, width));
            let expected = plain(&out) + plain(&a).dot(&plain(&b));
            Nonzeros::of(a.view()).multiply_add(b.view(), out.values_mut());
            assert_close(&out, &expected);

            let (b, mut out) = (matrix(1, 70, width), matrix(2, 67, width));
            let expected = plain(&out) + plain(&a).t().dot(&plain(&b));
            Nonzeros::of(a.view()).transposed_multiply_add(b.view(), out.values_mut());
            assert_close(&out, &expected);

            let (left, right) = (matrix(1, 70, width), matrix(3, 67, width));
            let mut out = matrix(2, 70, 67);
            let wanted = plain(&a).mapv(|value| f64::from(value != 0.0));
            Nonzeros::of(a.view()).sample_product(left.view(), right.view(), out.values_mut());
            assert_close(&out, &(plain(&left).dot(&plain(&right).t()) * wanted));
        }
    });
}
