use ndarray::{Axis, concatenate, s};

use super::{
    Edges, assert_close, matrix, on_every_path,
    ops::{activations, column_sums, slopes},
    plain,
};
use crate::{Matrix, SparseRows, ops};

/// With one block of weights and with two, and with and without a shift.
#[test]
fn layers_on_nonzeros() {
    let (edges, shift) = (Edges::random(70, 300, 9), matrix(5, 1, 300));
    on_every_path(|| {
        for (blocks, is_shifted, activation) in
            [(1, false, 0), (1, true, 1), (2, false, 1), (2, true, 0)]
        {
            let entries = (edges.columns.clone().into(), edges.weights.clone().into());
            let shifted = is_shifted.then(|| shift.values().into());
            let x =
                Matrix::from(SparseRows::new(edges.offsets.clone().into(), entries, 300, shifted));
            let filled =
                edges.dense(|at| edges.weights[at]) + plain(&shift) * f64::from(is_shifted);
            let (sparse, activation) = (x.sparse().unwrap(), activations()[activation]);
            assert_close(&x, &filled);
            assert_close(&sparse.first(9).into(), &filled.slice(s![..9, ..]).to_owned());

            let (weight, bias) = (matrix(1, blocks * 300, 21), matrix(2, 1, blocks * 21));
            let products = plain(&weight);
            let products = products.axis_chunks_iter(Axis(0), 300).map(|block| filled.dot(&block));
            let before =
                products.reduce(|a, b| concatenate![Axis(1), a, b]).unwrap() + plain(&bias);
            let output =
                ops::sparse_dense(sparse, weight.view(), bias.values(), activation, x.precision());
            assert_close(&output, &(&before * slopes(activation, &before)));

            let gradient = matrix(3, 70, blocks * 21);
            let back = plain(&gradient) * slopes(activation, &before);
            let [output, gradient] = [&output, &gradient].map(Matrix::operand);
            let [to_weight, to_bias] =
                ops::sparse_dense_backward(sparse, weight.shape(), activation, output, gradient);
            let expected = back.axis_chunks_iter(Axis(1), 21).map(|block| filled.t().dot(&block));
            assert_close(&to_weight, &expected.reduce(|a, b| concatenate![Axis(0), a, b]).unwrap());
            assert_close(&to_bias, &column_sums(&back));
        }
    });
}
