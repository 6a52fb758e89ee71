use half::bf16;

use super::{Edges, WIDTHS, assert_close, matrix, on_every_path, ops::activations, plain};
use crate::{
    Matrix, Operand, Precision,
    matmul::paired::{Engine, Left, Right},
    ops::{self, Needed},
    round, value_at,
};

fn halves(key: u64, rows: usize, width: usize) -> Matrix {
    matrix(key, rows, width).into_precision(Precision::Bf16)
}

#[test]
fn rounding_equals_the_half_crates() {
    let ties = [0x3f80_8000, 0x3f81_8000, 0x7f7f_ffff, 0x7f80_0000, 0x7fff_ffff, 0xff80_0001];
    let random = (0..10_000).map(|index| value_at(0, index) as u32);
    let values = Vec::from_iter(random.chain(ties).map(f32::from_bits));
    on_every_path(|| {
        let mut found = vec![bf16::ZERO; values.len()];
        round(&values, &mut found);
        for (found, &value) in found.iter().zip(&values) {
            assert!(*found == bf16::from_f32(value) || found.is_nan() && value.is_nan(), "{value}");
        }
    });
}

#[test]
fn every_engine_multiplies() {
    on_every_path(|| {
        for engine in Engine::all() {
            for (rows, inner, width) in [(1, 1, 1), (3, 0, 2), (32, 64, 32), (70, 67, 41)] {
                let [a, b, tall] = [(0, rows, inner), (1, inner, width), (2, inner, rows)]
                    .map(|(key, rows, width)| halves(key, rows, width));
                let [Operand::Bf16(of_a), Operand::Bf16(of_b), Operand::Bf16(of_tall)] =
                    [&a, &b, &tall].map(Matrix::operand)
                else {
                    panic!("the matrices are not in bf16");
                };
                let turned = plain(&tall).reversed_axes();
                for (left, values) in
                    [(Left::of(of_a), plain(&a)), (Left::transposed(of_tall), turned)]
                {
                    let mut out = matrix(3, rows, width);
                    let expected = plain(&out) + values.dot(&plain(&b));
                    left.multiply_add_on(engine, &Right::of(of_b), out.values_mut());
                    assert_close(&out, &expected);
                }
            }
        }
    });
}

/// Sums are in f32, so the only difference is that the result is rounded once.
#[test]
fn row_operations_round_the_f32_result() {
    on_every_path(|| {
        for (degree, width) in [6, 60].into_iter().flat_map(|degree| WIDTHS.map(|w| (degree, w))) {
            let (edges, loops) = (Edges::random(24, 24, degree), matrix(1, 24, 1));
            let (edges, loops) = (edges.sparse(), Some(loops.values()));
            let (x, row) = (halves(0, 24, 2 * width), matrix(2, 1, 2 * width));
            let (row, activation) = (row.values(), activations()[1]);
            let operations: [&dyn Fn(Operand) -> Matrix; 7] = [
                &|x| ops::aggregate(edges, loops, true, x.columns(0..width)),
                &|x| ops::aggregate_backward(edges, loops, true, x),
                &|x| ops::combine(edges, loops, false, x, row, activation),
                &|x| ops::activate(x, row, activation),
                &|x| ops::activate_backward(activation, x, x)[0].clone(),
                &|x| ops::layer_norm(x, row, row, activation),
                &|x| ops::layer_norm_backward(x, row, activation, x, x)[0].clone(),
            ];
            for operation in operations {
                let found = operation(x.operand());
                assert_eq!(found.precision(), Precision::Bf16);
                assert_eq!(found, operation(x.view().into()).into_precision(Precision::Bf16));
            }
        }
    });
}

#[test]
fn dense_layers_are_within_rounding_of_f32() {
    on_every_path(|| {
        let (x, weight, gradient) = (halves(0, 300, 70), halves(1, 70, 41), halves(2, 300, 41));
        let (bias, activation) = (matrix(3, 1, 41), activations()[0]);
        let results = |x: Operand| {
            let output = ops::dense(x, weight.view(), bias.values(), activation);
            let (kept, needed) = (output.operand(), [Needed::Everywhere; 3]);
            let [to_x, to_weight, to_bias] =
                ops::dense_backward(x, weight.view(), activation, kept, gradient.operand(), needed);
            [output, to_x, to_weight, to_bias]
        };
        let found = results(x.operand());
        let (half, single) = (Precision::Bf16, Precision::F32);
        assert_eq!(found.each_ref().map(Matrix::precision), [half, half, single, single]);
        for (found, expected) in found.iter().zip(results(x.view().into())) {
            let size = |values: ndarray::Array2<f64>| values.pow2().sum().sqrt();
            assert!(size(plain(found) - plain(&expected)) < size(plain(&expected)) / 256.0);
        }
    });
}
