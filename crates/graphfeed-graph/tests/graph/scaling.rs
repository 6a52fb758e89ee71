//! The scaling of a table's columns, against plain means and deviations.

use std::sync::Arc;

use graphfeed_graph::{NodeId, Normalizer, Table};

const TRAIN: usize = 200;

/// One column of 300 nodes, scaled by the first 200, beside a column of numbers.
fn scaled(value: impl Fn(usize) -> f32) -> Vec<f32> {
    let values = Vec::from_iter((0..300).flat_map(|node| [value(node), node as f32]));
    let table = Arc::new(Table::new(values, 2).unwrap());
    let train = Vec::from_iter((0..TRAIN as u32).map(NodeId));
    let normalizer = Normalizer::for_table(&*table, &train).unwrap();
    let saved: Normalizer =
        serde_json::from_str(&serde_json::to_string(&normalizer).unwrap()).unwrap();
    assert_eq!(saved, normalizer);
    let mut out = vec![0.0; 600];
    saved.apply(table).unwrap().gather(&Vec::from_iter(0..300), &mut out).unwrap();
    out.into_iter().step_by(2).collect()
}

#[test]
fn numbers_are_standardised_by_the_training_nodes() {
    let income = |node: usize| 1e5 + (node * 37 % 101) as f32 * 100.0 + node as f32 * 20.0;
    let train = || (0..TRAIN).map(|node| f64::from(income(node)));
    let mean = train().sum::<f64>() / 200.0;
    let deviation = (train().map(|x| (x - mean).powi(2)).sum::<f64>() / 200.0).sqrt();
    for (node, found) in scaled(income).into_iter().enumerate() {
        assert!((f64::from(found) - (f64::from(income(node)) - mean) / deviation).abs() < 1e-4);
    }
}

#[test]
fn flags_stay_even_if_training_sees_one_value() {
    let flags: [fn(usize) -> bool; 4] = [|n| n % 2 == 0, |n| n == 5, |n| n > 250, |n| n < 250];
    for flag in flags {
        let value = |node| f32::from(flag(node));
        assert_eq!(scaled(value), Vec::from_iter((0..300).map(value)));
    }
}

#[test]
fn rare_counts_keep_their_zeros() {
    let found = scaled(|node| [1.0, 7.0].get(node % 100).copied().unwrap_or(0.0));
    // The root of the mean of 1 and 49 is 5.
    assert_eq!(found[..3], [0.2, 1.4, 0.0]);
}

#[test]
fn a_column_that_training_shows_no_spread_of_is_zero() {
    for [trained, other] in [[5.0, 5.0], [2024.0, 2025.0], [0.0, 1e5], [1.0, 1e5]] {
        assert_eq!(scaled(|node| if node < TRAIN { trained } else { other }), [0.0; 300]);
    }
}

#[test]
fn an_outlier_neither_flattens_its_column_nor_swamps_a_model() {
    let found = scaled(|node| if node % 250 == 7 { 1e9 } else { 20.0 + (node % 50) as f32 });
    assert!(found[49] - found[0] > 2.0, "{found:?}");
    assert!(found[7] == found[257] && (5.0..15.0).contains(&found[7]), "{found:?}");
}
