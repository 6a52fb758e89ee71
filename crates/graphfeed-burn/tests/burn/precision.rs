//! bf16 products against plain ones of rounded factors.

use burn::Tensor;
use graphfeed_burn::{Activation, Noise, Precision, ops};
use half::bf16;
use ndarray::{Array2, Zip};

use crate::{
    dense::{WEIGHTING_SEED, with_gradients},
    support::{assert_close, random_array},
};

/// Without the instructions, the products stay in f32.
fn rounded(values: &Array2<f32>) -> Array2<f32> {
    match Precision::Bf16.is_native() {
        true => values.mapv(|value| bf16::from_f32(value).to_f32()),
        false => values.clone(),
    }
}

fn in_bf16(inputs: &[Array2<f32>], activation: Activation) -> Vec<Array2<f32>> {
    let op = |x: &[Tensor<2>]| {
        ops::dense_in(Precision::Bf16, x[0].clone(), x[1].clone(), None, activation)
    };
    with_gradients(&op, inputs)
}

/// The tolerance is far below bf16's own error, so a product left in f32 fails too.
fn check([rows, inner, width]: [usize; 3], sparse_columns: usize, density: f32, drops: bool) {
    let (mut x, weight) = (random_array(0, [rows, inner]), random_array(1, [inner, width]));
    Zip::indexed(&mut x).and(&random_array(2, [rows, inner])).for_each(|place, x, chance| {
        *x *= f32::from(place.1 >= sparse_columns || chance.abs() < density)
    });
    let dropout = Activation::RELU.with_dropout(0.75, Noise::new(5));
    let found =
        in_bf16(&[x.clone(), weight.clone()], if drops { dropout } else { Activation::NONE });

    let kept = found[0].mapv(|value| if drops { 4.0 * f32::from(value > 0.0) } else { 1.0 });
    let gradient = rounded(&(random_array(WEIGHTING_SEED, [rows, width]) * &kept));
    let (x, weight) = (rounded(&x), rounded(&weight));
    let expected = [x.dot(&weight) * &kept, gradient.dot(&weight.t()), x.t().dot(&gradient)];
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let what = format!("result {index} of {rows}x{inner}x{width}, {density} dense");
        assert_close(found, expected, 1e-5, &what);
    }
}

#[test]
fn products_and_gradients_are_those_of_the_rounded_factors() {
    let large = [[130, 333, 77], [1100, 128, 256], [70, 1000, 47], [9, 3100, 130], [33, 65, 529]];
    let edges = (1..=9).map(|n| [2 * n - 1, 32 * n - n % 3, 32 * (10 - n) - 5 * (n % 4)]);
    for shape in [[1, 1, 1], [5, 7, 17]].into_iter().chain(large).chain(edges) {
        let inner = shape[1];
        for (columns, density) in [(0, 1.0), (inner / 2, 0.1), (inner, 0.03), (inner, 0.0)] {
            check(shape, columns, density, false);
            check(shape, columns, density, true);
        }
    }
}

#[test]
fn empty_operands_give_zeros() {
    for [rows, inner, width] in [[0, 5, 3], [4, 0, 3]] {
        let inputs = [random_array(0, [rows, inner]), random_array(1, [inner, width])];
        let expected = [[rows, width], [rows, inner], [inner, width]].map(Array2::<f32>::zeros);
        assert_eq!(in_bf16(&inputs, Activation::NONE), expected);
    }
}

#[test]
fn a_nan_reaches_the_output() {
    for density in [0.0, 1.0] {
        let mut x = random_array(0, [40, 64]) * density;
        x[[3, 9]] = f32::from_bits(0x7fff_ffff);
        let output = in_bf16(&[x, random_array(1, [64, 256])], Activation::NONE).swap_remove(0);
        assert!(output.indexed_iter().all(|((row, _), value)| value.is_nan() == (row == 3)));
    }
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let inputs = [random_array(0, [3000, 40]), random_array(1, [40, 24])];
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| in_bf16(&inputs, Activation::RELU))
    });
    assert_eq!(one, five);
}
