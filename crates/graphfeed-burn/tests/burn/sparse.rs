//! The sparse operations against loops over the edges.

use graphfeed_burn::ops;
use ndarray::{Array2, Axis, concatenate, s};

use crate::support::{array, assert_close, ends, random_array, random_block, tensor};

/// Around each vector width, and past one strip of registers.
const WIDTHS: [usize; 9] = [1, 3, 8, 15, 16, 17, 47, 210, 513];

#[test]
fn aggregations_match_loops_over_the_edges() {
    for (seed, width) in (0..).zip(WIDTHS) {
        let (adjacency, x) = (random_block(seed, 700, 600), random_array(seed, [700, width]));
        let [mut weighted, mut sum] = [(); 2].map(|()| Array2::<f32>::zeros([600, width]));
        let mut max = Array2::from_elem([600, width], f32::NAN);
        let mut degrees = Array2::<f32>::zeros([600, 1]);
        for ((from, to), &weight) in
            ends(&adjacency).into_iter().zip(&*adjacency.edges().edge_weights())
        {
            weighted.row_mut(to).scaled_add(weight, &x.row(from));
            sum.row_mut(to).scaled_add(1.0, &x.row(from));
            max.row_mut(to).zip_mut_with(&x.row(from), |most, &value| *most = most.max(value));
            degrees[[to, 0]] += 1.0;
        }
        for (row, &weight) in adjacency.edges().loop_weights().unwrap_or(&[]).iter().enumerate() {
            weighted.row_mut(row).scaled_add(weight, &x.row(row));
        }
        let mean = &sum / degrees.mapv(|degree| degree.max(1.0));
        let max = max.mapv(|most| if most.is_nan() { 0.0 } else { most });
        let joined = concatenate![Axis(1), x.slice(s![..600, ..]), weighted];
        for (name, found, expected) in [
            ("aggregate", ops::aggregate(tensor(&x), &adjacency), weighted),
            ("join", ops::join(tensor(&x), &adjacency), joined),
            ("sum", ops::sum(tensor(&x), &adjacency), sum),
            ("mean", ops::mean(tensor(&x), &adjacency), mean),
            ("max", ops::max(tensor(&x), &adjacency), max),
        ] {
            assert_close(&array(found), &expected, 1e-5, &format!("{name} of width {width}"));
        }
    }
}

#[test]
fn attention_matches_loops_over_the_edges() {
    for (seed, (heads, share)) in (0..).zip([(1, 1), (2, 5), (4, 16), (3, 33)]) {
        let adjacency = random_block(seed, 400, 300);
        let (edges, x) = (ends(&adjacency), random_array(seed, [400, heads * share]));
        // Large enough that a softmax which did not subtract its maximum would overflow.
        let [from_scores, to_scores] = [1, 2].map(|seed| random_array(seed, [400, heads]) * 60.0);
        let scores = Array2::from_shape_fn([edges.len(), heads], |(edge, head)| {
            from_scores[[edges[edge].0, head]] + to_scores[[edges[edge].1, head]]
        });
        let mut totals = Array2::<f64>::zeros([300, heads]);
        for ((edge, head), &score) in scores.indexed_iter() {
            totals[[edges[edge].1, head]] += f64::from(score).exp();
        }
        let shares = Array2::from_shape_fn(scores.dim(), |(edge, head)| {
            (f64::from(scores[[edge, head]]).exp() / totals[[edges[edge].1, head]]) as f32
        });
        let mut sums = Array2::zeros([300, heads * share]);
        for (edge, &(from, to)) in edges.iter().enumerate() {
            for column in 0..heads * share {
                sums[[to, column]] += shares[[edge, column / share]] * x[[from, column]];
            }
        }

        let found = ops::edge_sum(tensor(&from_scores), tensor(&to_scores), &adjacency);
        assert_close(&array(found.clone()), &scores, 1e-6, "edge_sum");
        let found = ops::edge_softmax(found, &adjacency);
        assert_close(&array(found.clone()), &shares, 1e-5, "edge_softmax");
        let found = ops::weighted_sum(tensor(&x), found, &adjacency);
        assert_close(&array(found), &sums, 1e-5, "weighted_sum");
    }
}

#[test]
fn sliced_and_transposed_inputs_are_read_as_they_stand() {
    let (adjacency, wide) = (random_block(0, 30, 20), random_array(0, [30, 50]));
    let part = wide.slice(s![.., 7..27]).to_owned();
    let expected = array(ops::join(tensor(&part), &adjacency));
    for x in [tensor(&wide).slice_dim(1, 7..27), tensor(&part.t().to_owned()).transpose()] {
        assert_eq!(array(ops::join(x, &adjacency)), expected);
    }
}
