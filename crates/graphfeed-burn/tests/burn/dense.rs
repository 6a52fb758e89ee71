//! The fused dense operations against burn's stock ones, and the dropout masks.

use std::sync::Arc;

use burn::Tensor;
use graphfeed_burn::{Activation, Noise, ops, plain};
use graphfeed_graph::NodeType;
use graphfeed_loader::{NodeTargets, TargetLabels};
use graphfeed_sample::{LocalId, Matrix};
use ndarray::Array2;

use crate::support::{array, assert_close, random_array, tensor};

type Op<'a> = &'a dyn Fn(&[Tensor<2>]) -> Tensor<2>;

/// The output, then each input's gradient under a fixed weighting of the output.
fn with_gradients(op: Op, inputs: &[Array2<f32>]) -> Vec<Array2<f32>> {
    let inputs: Vec<_> = inputs.iter().map(|input| tensor(input).require_grad()).collect();
    let output = op(&inputs);
    let gradients = (output.clone() * tensor(&random_array(9, output.dims()))).sum().backward();
    let to_inputs = inputs.iter().map(|input| input.grad(&gradients).unwrap());
    [output].into_iter().chain(to_inputs).map(array).collect()
}

fn assert_same(what: &str, fused: Op, stock: Op, shapes: &[[usize; 2]]) {
    let inputs: Vec<_> =
        (0..).zip(shapes).map(|(seed, &shape)| random_array(seed, shape)).collect();
    let pairs = with_gradients(fused, &inputs).into_iter().zip(with_gradients(stock, &inputs));
    for (index, (found, expected)) in pairs.enumerate() {
        assert_close(&found, &expected, 1e-4, &format!("result {index} of {what} on {shapes:?}"));
    }
}

fn vector(row: &Tensor<2>) -> Tensor<1> {
    row.clone().squeeze_dim(0)
}

#[test]
fn fused_operations_equal_the_stock_ones() {
    let noise = Noise::new(5);
    for activation in [
        Activation::NONE,
        Activation::RELU,
        Activation::RELU.with_dropout(0.3, noise),
        Activation::NONE.with_dropout(0.85, noise),
    ] {
        for [rows, inner, width] in [[1, 1, 3], [5, 7, 17], [70, 33, 64], [1300, 20, 47]] {
            assert_same(
                "dense",
                &|x| ops::dense(x[0].clone(), x[1].clone(), Some(vector(&x[2])), activation),
                &|x| plain::dense(x[0].clone(), x[1].clone(), x[2].clone(), activation),
                &[[rows, inner], [inner, width], [1, width]],
            );
            assert_same(
                "activate",
                &|x| ops::activate(x[0].clone(), Some(vector(&x[1])), activation),
                &|x| plain::activate(x[0].clone(), x[1].clone(), activation),
                &[[rows, width], [1, width]],
            );
            assert_same(
                "layer_norm",
                &|x| ops::layer_norm(x[0].clone(), vector(&x[1]), vector(&x[2]), activation),
                &|x| plain::layer_norm(x[0].clone(), x[1].clone(), x[2].clone(), activation),
                &[[rows, width], [1, width], [1, width]],
            );
        }
    }
}

/// Inputs and gradients that are mostly zero take other kernels than dense ones.
#[test]
fn products_that_skip_zeros_equal_the_stock_ones() {
    for activation in [Activation::NONE, Activation::RELU.with_dropout(0.7, Noise::new(5))] {
        for [rows, inner, width] in [[3, 200, 64], [130, 333, 77], [1100, 128, 256], [70, 1000, 47]]
        {
            for (sparse_columns, density) in
                [(0, 1.0), (inner / 2, 0.2), (inner, 0.03), (inner, 0.0)]
            {
                let chances = random_array(7, [rows, inner]);
                let kept = tensor(&Array2::from_shape_fn([rows, inner], |place| {
                    f32::from(place.1 >= sparse_columns || chances[place].abs() < density)
                }));
                assert_same(
                    "dense",
                    &|x| {
                        ops::dense(
                            x[0].clone() * kept.clone(),
                            x[1].clone(),
                            Some(vector(&x[2])),
                            activation,
                        )
                    },
                    &|x| {
                        plain::dense(
                            x[0].clone() * kept.clone(),
                            x[1].clone(),
                            x[2].clone(),
                            activation,
                        )
                    },
                    &[[rows, inner], [inner, width], [1, width]],
                );
            }
        }
    }
}

/// Every other row of `2 * count`, with one class each and with several.
pub fn both_targets(count: usize, classes: usize) -> [Arc<NodeTargets>; 2] {
    let mut flags = Matrix::zeros(count, classes);
    flags.values_mut().iter_mut().step_by(3).for_each(|flag| *flag = 1.0);
    let single = (0..count).map(|target| (target * 5 % classes) as u32).collect();
    [TargetLabels::Classes(single), TargetLabels::Flags(flags)].map(|labels| {
        Arc::new(NodeTargets {
            node_type: NodeType(0),
            rows: (0..count as u32).map(|target| LocalId(2 * target)).collect(),
            labels,
            weights: (0..count).map(|target| (1 + target % 3) as f32 / count as f32).collect(),
        })
    })
}

#[test]
fn the_fused_loss_equals_the_stock_one_even_for_huge_logits() {
    for (targets, scale) in both_targets(300, 7).iter().flat_map(|t| [(t, 1.0), (t, 200.0)]) {
        assert_same(
            "loss",
            &|x| ops::loss(x[0].clone() * scale, targets).reshape([1, 1]),
            &|x| plain::loss(x[0].clone() * scale, targets).reshape([1, 1]),
            &[[600, 7]],
        );
    }
}

fn mask(rate: f64, key: u64) -> Array2<f32> {
    let activation = Activation::NONE.with_dropout(rate, Noise::new(key));
    array(ops::activate(tensor(&Array2::ones([2000, 64])), None, activation))
}

#[test]
fn dropout_has_its_rate_and_no_pattern() {
    for rate in [0.1, 0.5, 0.73] {
        let (first, other) = (mask(rate, 1), mask(rate, 2));
        assert_eq!(first, mask(rate, 1));
        assert!(first.iter().all(|&kept| kept == 0.0 || kept == (1.0 / (1.0 - rate)) as f32));
        // A value, the one beside it, the one below it, and the same place under another key.
        let mut counts = [0.0; 16];
        for (row, column) in
            (0..1000).flat_map(|row| (0..32).map(move |column| (2 * row, 2 * column)))
        {
            let values = [
                first[[row, column]],
                first[[row, column + 1]],
                first[[row + 1, column]],
                other[[row, column]],
            ];
            counts[values.iter().fold(0, |bits, &value| 2 * bits + usize::from(value == 0.0))] +=
                1.0;
        }
        let term = |(pattern, count): (u32, f64)| {
            let dropped = pattern.count_ones() as i32;
            let expected = 32_000.0 * rate.powi(dropped) * (1.0 - rate).powi(4 - dropped);
            (count - expected).powi(2) / expected
        };
        let chi_square: f64 = (0..).zip(counts).map(term).sum();
        // The 99.9th percentile for 15 degrees of freedom.
        assert!(chi_square < 37.7, "chi-square is {chi_square} at the rate {rate}");
    }
}

#[test]
fn dropout_is_off_without_autodiff() {
    let ones = Array2::ones([10, 10]);
    let activation = Activation::RELU.with_dropout(0.5, Noise::new(0));
    assert_eq!(array(ops::activate(tensor(&ones).inner(), None, activation)), ones);
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let inputs = [random_array(0, [3000, 40]), random_array(1, [40, 24])];
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let op = |x: &[Tensor<2>]| ops::dense(x[0].clone(), x[1].clone(), None, Activation::RELU);
        pool.install(|| with_gradients(&op, &inputs))
    });
    assert_eq!(one, five);
}
