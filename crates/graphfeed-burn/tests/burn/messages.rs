//! The operations on edges and batch norm, against loops over plain arrays.

use burn::module::Module;
use graphfeed_burn::{
    Activation, Adjacency, Noise,
    layers::{BatchNorm, Init},
    ops,
};
use ndarray::{Array2, Axis};

use crate::support::{array, assert_close, device, ends, random_array, random_block, tensor};

/// What `fold` makes of each destination's edges, column by column.
fn by_destination(
    (edges, rows): (&Adjacency, &Array2<f32>),
    fold: impl Fn(Vec<f32>) -> f32,
) -> Array2<f32> {
    Array2::from_shape_fn([edges.destinations(), rows.ncols()], |(row, column)| {
        let values = Vec::from_iter(edges.edges().range(row).map(|edge| rows[[edge, column]]));
        if values.is_empty() { 0.0 } else { fold(values) }
    })
}

fn by_head(rows: Array2<f32>, heads: usize) -> Array2<f32> {
    let (count, width) = rows.dim();
    rows.to_shape([count, heads, width / heads]).unwrap().sum_axis(Axis(2))
}

#[test]
fn operations_on_edges_equal_their_definitions() {
    for (seed, heads, width, features) in [(0, 1, 5, 3), (1, 2, 38, 1), (2, 4, 64, 60)] {
        let edges = &random_block(seed, 400, 300);
        let (from, to): (Vec<_>, Vec<_>) = ends(edges).into_iter().unzip();
        let [x, y] = [1, 2].map(|seed| random_array(seed, [400, width]));
        let (sources, destinations) = (x.select(Axis(0), &from), y.select(Axis(0), &to));
        let check = |what, found, expected| assert_close(&array(found), &expected, 1e-5, what);

        check("at_sources", ops::at_sources(tensor(&x), edges), sources.clone());
        check("at_destinations", ops::at_destinations(tensor(&y), edges), destinations.clone());
        let (rows, sum) = ((edges, &sources), |values: Vec<f32>| values.iter().sum());
        check("sum", ops::sum_edges(tensor(&sources), edges), by_destination(rows, sum));
        let mean = |values: Vec<f32>| sum(values.clone()) / values.len() as f32;
        check("mean", ops::mean_edges(tensor(&sources), edges), by_destination(rows, mean));
        let max = |values: Vec<f32>| values.into_iter().fold(f32::MIN, f32::max);
        check("max", ops::max_edges(tensor(&sources), edges), by_destination(rows, max));

        let dots = ops::edge_dot(tensor(&x), tensor(&y), heads, edges);
        check("edge_dot", dots, by_head(&sources * &destinations, heads));

        let attention = random_array(3, [1, width]);
        let (ends, vector) = ([tensor(&x), tensor(&y)], tensor(&attention).squeeze_dim(0));
        let leaked = (&sources + &destinations).mapv(|sum| sum.max(0.2 * sum));
        let scores = ops::additive_scores(ends, vector, heads, 0.2, edges);
        check("additive_scores", scores, by_head(leaked * attention, heads));

        let own = random_array(4, [from.len(), features]).mapv(|value| value.max(0.0));
        let weight = random_array(5, [features, width]);
        let scales = Array2::from_shape_vec([from.len(), 1], edges.edges().edge_weights().to_vec());
        let messages = (&sources + own.dot(&weight)).mapv(|sum| sum.max(0.0)) * scales.unwrap();
        let sums = ops::rectified_sum(tensor(&x), tensor(&own), tensor(&weight), edges);
        check("rectified_sum", sums, by_destination((edges, &messages), sum));
    }
}

#[test]
fn a_new_loop_has_zeros_as_its_features() {
    let edges = random_block(1, 9, 6);
    let features = random_array(0, [edges.edges().edges(), 3]);
    let looped = edges.clone().with_edge_features(tensor(&features)).with_self_loops();
    let found = array(looped.edge_features().unwrap());
    for (old, new) in edges.edges().ranges().zip(looped.edges().ranges()) {
        for (place, edge) in new.enumerate() {
            let expected = if place < old.len() {
                features.row(old.start + place).to_vec()
            } else {
                vec![0.0; 3]
            };
            assert_eq!(found.row(edge).to_vec(), expected);
        }
    }
}

#[test]
fn batch_norm_trains_on_the_batchs_moments_and_evaluates_on_their_running_mean() {
    let x = random_array(0, [700, 19]) * 3.0 + 50.0;
    let norm = BatchNorm::new(19, &mut Init::new(0, &device()));
    let (means, variances) = (x.mean_axis(Axis(0)).unwrap(), x.var_axis(Axis(0), 0.0));
    let expected = ((&x - &means) / (variances + 1e-5).sqrt()).mapv(|value| value.max(0.0));
    assert_close(&array(norm.forward(tensor(&x), Activation::RELU)), &expected, 1e-4, "training");

    let evaluated = norm.valid();
    norm.forward(tensor(&(&x * 2.0)), Activation::NONE);
    let variances = x.var_axis(Axis(0), 1.0) * 0.1 + 0.9;
    let expected = (&x - means * 0.1) / (variances + 1e-5).sqrt();
    let dropping = Activation::NONE.with_dropout(0.5, Noise::new(0));
    let found = evaluated.forward(tensor(&x).inner(), dropping);
    assert_close(&array(found), &expected, 1e-4, "evaluation");
}
