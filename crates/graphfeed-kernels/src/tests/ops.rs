use ndarray::{Array2, Axis, concatenate, s};

use super::{Edges, WIDTHS, assert_close, matrix, on_every_path, plain, sparse_matrix};
use crate::{
    Matrix,
    ops::{self, Activation, Labels, Needed, Noise, Targets},
};

pub fn column_sums(values: &Array2<f64>) -> Array2<f64> {
    values.sum_axis(Axis(0)).insert_axis(Axis(0))
}

fn row_means(values: &Array2<f64>) -> Array2<f64> {
    values.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1))
}

pub fn activations() -> [Activation; 2] {
    [Activation::NONE, Activation::RELU].map(|base| base.with_dropout(0.6, Noise::new(3)))
}

/// What `activation` multiplies each value by. The mask is made outside any vector path.
pub fn slopes(activation: Activation, before: &Array2<f64>) -> Array2<f64> {
    let mut mask = Array2::<f32>::ones(before.dim());
    for (row, mut values) in mask.rows_mut().into_iter().enumerate() {
        activation.mask(row, values.as_slice_mut().unwrap());
    }
    mask.mapv(f64::from) * before.mapv(|value| f64::from(!activation.relu || value > 0.0))
}

#[test]
fn aggregations() {
    let (edges, loops) = (Edges::random(20, 24, 6), matrix(1, 20, 1));
    let (by_source, weights) = (edges.transposed().0, Some(loops.values()));
    let mut dense = edges.dense(|entry| edges.weights[entry]);
    dense.diag_mut().zip_mut_with(&plain(&loops).column(0), |value, own| *value += own);
    on_every_path(|| {
        for width in WIDTHS {
            let (x, gradient) = (matrix(0, 24, width), matrix(2, 20, 2 * width));
            let (own, sums) = (plain(&x).slice_move(s![..20, ..]), dense.dot(&plain(&x)));
            assert_close(&ops::aggregate(edges.sparse(), weights, false, x.operand()), &sums);
            let joined = ops::aggregate(edges.sparse(), weights, true, x.operand());
            assert_close(&joined, &concatenate![Axis(1), own, sums]);
            assert_close(
                &ops::sum(edges.sparse(), x.operand()),
                &edges.dense(|_| 1.0).dot(&plain(&x)),
            );

            let mut to_x = dense.t().dot(&plain(&gradient).slice(s![.., width..]));
            to_x.slice_mut(s![..20, ..]).scaled_add(1.0, &plain(&gradient).slice(s![.., ..width]));
            assert_close(
                &ops::aggregate_backward(by_source.sparse(), weights, true, gradient.operand()),
                &to_x,
            );
        }
    });
}

/// Multiplying first must give what aggregating first does, with the same gradients.
#[test]
fn layers_that_multiply_first() {
    let (edges, loops) = (Edges::random(20, 300, 60), matrix(1, 20, 1));
    let (by_source, weights) = (edges.transposed().0, Some(loops.values()));
    let mut dense = edges.dense(|entry| edges.weights[entry]);
    dense.diag_mut().zip_mut_with(&plain(&loops).column(0), |value, own| *value += own);
    on_every_path(|| {
        for activation in activations() {
            let (x, weight, bias) = (matrix(0, 300, 9), matrix(1, 18, 21), matrix(2, 1, 21));
            let both = ops::dense(x.operand(), weight.view(), &[0.0; 42], Activation::NONE);
            let output = ops::combine(
                edges.sparse(),
                weights,
                true,
                both.operand(),
                bias.values(),
                activation,
            );
            let joined =
                concatenate![Axis(1), plain(&x).slice(s![..20, ..]), dense.dot(&plain(&x))];
            let before = joined.dot(&plain(&weight)) + plain(&bias);
            assert_close(&output, &(&before * slopes(activation, &before)));

            let gradient = matrix(3, 20, 21);
            let back = plain(&gradient) * slopes(activation, &before);
            let [output, gradient] = [&output, &gradient].map(Matrix::operand);
            let [to_both, to_bias] = ops::combine_backward(
                by_source.sparse(),
                weights,
                true,
                activation,
                output,
                gradient,
            );
            let [x, both, to_both] = [&x, &both, &to_both].map(Matrix::operand);
            let needed = [Needed::Everywhere, Needed::Everywhere, Needed::Nowhere];
            let [to_x, to_weight, _] =
                ops::dense_backward(x, weight.view(), Activation::NONE, both, to_both, needed);
            let to_joined = back.dot(&plain(&weight).t());
            let mut expected = dense.t().dot(&to_joined.slice(s![.., 9..]));
            expected.slice_mut(s![..20, ..]).scaled_add(1.0, &to_joined.slice(s![.., ..9]));
            assert_close(&to_x, &expected);
            assert_close(&to_weight, &joined.t().dot(&back));
            assert_close(&to_bias, &column_sums(&back));
        }
    });
}

#[test]
fn maxima() {
    let edges = Edges::random(20, 24, 6);
    let by_source = edges.transposed().0;
    on_every_path(|| {
        for width in WIDTHS {
            let (x, gradient) = (sparse_matrix(0, 24, width, 0.5), matrix(2, 20, width));
            let (values, mut to_x) = (plain(&x), Array2::zeros((24, width)));
            let largest = Array2::from_shape_fn((20, width), |(row, column)| {
                let sources = &edges.columns[edges.sparse().range(row)];
                let places = sources.iter().map(|&source| (source as usize, column));
                let largest = places.clone().map(|at| values[at]).reduce(f64::max).unwrap_or(0.0);
                let ties = Vec::from_iter(places.filter(|&at| values[at] == largest));
                let share = f64::from(gradient.view().row(row)[column]) / ties.len() as f64;
                ties.iter().for_each(|&at| to_x[at] += share);
                largest
            });
            let output = ops::max(edges.sparse(), x.view());
            assert_close(&output, &largest);
            let [x, output, gradient] = [&x, &output, &gradient].map(Matrix::view);
            assert_close(
                &ops::max_backward(edges.sparse(), by_source.sparse(), x, output, gradient),
                &to_x,
            );
        }
    });
}

#[test]
fn weighted_sums() {
    let edges = Edges::random(20, 24, 6);
    let ((by_source, order), places) = (edges.transposed(), edges.places());
    on_every_path(|| {
        for share in [3, 16, 41] {
            let (x, gradient) = (matrix(0, 24, 2 * share), matrix(1, 20, 2 * share));
            let weights = matrix(2, places.len(), 2);
            let [values, slopes, factors] = [&x, &gradient, &weights].map(plain);
            let [mut to_x, mut output, mut to_weights] =
                [&values, &slopes, &factors].map(|like| like * 0.0);
            for (edge, &(to, from)) in places.iter().enumerate() {
                for column in 0..2 * share {
                    let head = (edge, column / share);
                    output[(to, column)] += factors[head] * values[(from, column)];
                    to_x[(from, column)] += factors[head] * slopes[(to, column)];
                    to_weights[head] += values[(from, column)] * slopes[(to, column)];
                }
            }
            let [x, gradient, weights] = [&x, &gradient, &weights].map(Matrix::view);
            assert_close(&ops::weighted_sum(edges.sparse(), x.into(), weights), &output);
            assert_close(
                &ops::weighted_sum_to_x(by_source.sparse(), &order, weights, gradient.into()),
                &to_x,
            );
            assert_close(
                &ops::weighted_sum_to_weights(edges.sparse(), x, 2, gradient),
                &to_weights,
            );
        }
    });
}

/// The sparse inputs and the wide output make the kernel skip zeros, in either operand.
#[test]
fn dense_layers() {
    on_every_path(|| {
        for (share, inner, outer) in [(1.0, 5, 3), (0.02, 70, 41), (1.0, 90, 17)] {
            for activation in activations() {
                let (x, weight) = (sparse_matrix(0, 150, inner, share), matrix(1, inner, outer));
                let (bias, gradient) = (matrix(2, 1, outer), matrix(3, 150, outer));
                let before = plain(&x).dot(&plain(&weight)) + plain(&bias);
                let slopes = slopes(activation, &before);
                let output = ops::dense(x.operand(), weight.view(), bias.values(), activation);
                assert_close(&output, &(before * &slopes));

                let back = plain(&gradient) * slopes;
                let expected =
                    [back.dot(&plain(&weight).t()), plain(&x).t().dot(&back), column_sums(&back)];
                let is_nonzero = plain(&x).mapv(|value| f64::from(value != 0.0));
                let [x, output, gradient] = [&x, &output, &gradient].map(Matrix::operand);
                let backward = |to_x| {
                    let needed = [to_x, Needed::Everywhere, Needed::Everywhere];
                    ops::dense_backward(x, weight.view(), activation, output, gradient, needed)
                };
                for (found, expected) in backward(Needed::Everywhere).iter().zip(&expected) {
                    assert_close(found, expected);
                }
                let [mut to_x, to_weight, _] = backward(Needed::AtNonzeros);
                to_x.values_mut().iter_mut().zip(&is_nonzero).for_each(|(x, &is)| *x *= is as f32);
                assert_close(&to_x, &(&expected[0] * is_nonzero));
                assert_close(&to_weight, &expected[1]);
            }
        }
    });
}

#[test]
fn activations_and_layer_norms() {
    on_every_path(|| {
        for (width, activation) in
            [5, 16, 41].into_iter().flat_map(|w| activations().map(|a| (w, a)))
        {
            let (x, gradient) = (matrix(0, 70, width), matrix(1, 70, width));
            let (gain, bias) = (matrix(2, 1, width), matrix(3, 1, width));
            let before = plain(&x) + plain(&bias);
            let output = ops::activate(x.operand(), bias.values(), activation);
            assert_close(&output, &(&before * slopes(activation, &before)));
            let back = plain(&gradient) * slopes(activation, &before);
            let [to_x, to_bias] =
                ops::activate_backward(activation, output.operand(), gradient.operand());
            assert_close(&to_x, &back);
            assert_close(&to_bias, &column_sums(&back));

            let centred = plain(&x) - row_means(&plain(&x));
            let deviation = (row_means(&centred.pow2()) + 1e-5).sqrt();
            let standard = centred / &deviation;
            let before = &standard * plain(&gain) + plain(&bias);
            let output = ops::layer_norm(x.operand(), gain.values(), bias.values(), activation);
            assert_close(&output, &(&before * slopes(activation, &before)));
            let back = plain(&gradient) * slopes(activation, &before);
            let inner = &back * plain(&gain);
            let to_x = (&inner - row_means(&inner) - &standard * row_means(&(&inner * &standard)))
                / deviation;
            let expected = [to_x, column_sums(&(&back * standard)), column_sums(&back)];
            let found = ops::layer_norm_backward(
                x.operand(),
                gain.values(),
                activation,
                output.operand(),
                gradient.operand(),
            );
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
        }
    });
}

#[test]
fn losses() {
    let (logits, rows, classes, weights) =
        (matrix(0, 5, 19), [4, 0, 4], [18, 2, 7], [0.5, 0.3, 0.2]);
    let mut flags = Matrix::zeros(3, 19);
    (0..)
        .zip(classes)
        .for_each(|(target, class)| flags.values_mut()[19 * target + class as usize] = 1.0);
    on_every_path(|| {
        for labels in [Labels::Classes(&classes), Labels::Flags(flags.view())] {
            let (mut loss, mut to_logits) = (0.0, Array2::zeros((5, 19)));
            for (target, (&row, weight)) in rows.iter().zip(weights.map(f64::from)).enumerate() {
                let (odds, truth) =
                    (plain(&logits).row(row as usize).exp(), plain(&flags).row(target).to_owned());
                let (own, slope) = if let Labels::Classes(_) = labels {
                    let chances = &odds / odds.sum();
                    (-(chances.ln() * &truth).sum(), chances - truth)
                } else {
                    let chances = &odds / (&odds + 1.0);
                    let right = &chances * &truth + (1.0 - &chances) * (1.0 - &truth);
                    (-right.ln().sum() / 19.0, (chances - truth) / 19.0)
                };
                loss += weight * own;
                to_logits.row_mut(row as usize).scaled_add(2.0 * weight, &slope);
            }
            let targets = Targets { rows: &rows, weights: &weights, labels: Some(labels) };
            assert_close(&ops::loss(logits.view(), targets), &ndarray::array![[loss]]);
            assert_close(&ops::loss_backward(logits.view(), targets, 2.0), &to_logits);
        }
    });
}
