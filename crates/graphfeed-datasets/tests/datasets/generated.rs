use graphfeed_datasets::{DatasetConfig, Generator, load};
use graphfeed_graph::{Dataset, LabelValues, NodeId};

use crate::support::assert_says;

fn features(dataset: &Dataset) -> Vec<f32> {
    let features = dataset.features().unwrap();
    let mut values = vec![0.0; features.rows() * features.width()];
    features.gather(&Vec::from_iter(0..features.rows() as u32), &mut values).unwrap();
    values
}

/// The accuracy of the nearest class mean, which is near the best for Gaussian noise.
fn nearest_mean_accuracy(rows: &[Vec<f32>], classes: &[u32]) -> f64 {
    let mean = |class| {
        let members: Vec<_> = rows.iter().zip(classes).filter(|(_, c)| **c == class).collect();
        let column = |i| members.iter().map(|(row, _)| row[i]).sum::<f32>() / members.len() as f32;
        (0..rows[0].len()).map(column).collect::<Vec<f32>>()
    };
    let means: Vec<_> = (0..10).map(mean).collect();
    let right = rows.iter().zip(classes).filter(|(row, class)| {
        let distance = |c: &usize| row.iter().zip(&means[*c]).map(|(a, b)| (a - b).powi(2)).sum();
        (0..10).min_by(|a, b| f32::total_cmp(&distance(a), &distance(b))) == Some(**class as usize)
    });
    right.count() as f64 / rows.len() as f64
}

#[test]
fn neighbours_tell_far_more_than_a_nodes_own_features() {
    let dataset = Generator::default().generate(0).unwrap();
    let LabelValues::Single(classes) = dataset.labels().unwrap().values() else { panic!() };
    let own: Vec<_> = features(&dataset).chunks(64).map(<[f32]>::to_vec).collect();
    let edges = dataset.graph().plain().unwrap();
    let around = edges.incoming().iter().map(|(node, others)| {
        let column = |i| others.iter().chain([&node]).map(|n| own[n.index()][i]).sum::<f32>();
        (0..64).map(|i| column(i) / (others.len() + 1) as f32).collect()
    });
    let around: Vec<_> = around.collect();
    let [alone, together] = [&own, &around].map(|rows| nearest_mean_accuracy(rows, classes));
    assert!(alone < 0.55 && (0.75..0.95).contains(&together), "{alone} {together}");
    let largest = (0..20_000).map(|node| edges.incoming().degree(NodeId(node))).max().unwrap();
    assert!(largest > 100 && edges.incoming().is_symmetric() && edges.self_loops() == 0);
}

#[test]
fn the_seed_alone_decides_the_graph() {
    let generate = Some(Generator { nodes: 300, multi_label: true, ..Generator::default() });
    let config = DatasetConfig { generate, ..DatasetConfig::default() };
    let [a, b, c] = [1, 1, 2].map(|seed| {
        let loaded = load(&config, seed).unwrap();
        assert!(loaded.source.contains("generated") && loaded.split_is_ours);
        let data = loaded.dataset;
        (data.graph().fingerprint(), features(&data), data.labels().cloned(), data.splits().clone())
    });
    assert!(a == b && a.0 != c.0 && a.1 != c.1 && a.2 != c.2 && a.3 == c.3);
}

#[test]
fn settings_out_of_range_are_named() {
    let refusal = |settings: Generator| settings.generate(0).unwrap_err().to_string();
    assert!(refusal(Generator { nodes: 0, ..Generator::default() }).contains("generate.nodes"));
    assert!(refusal(Generator { mixing: f64::NAN, ..Generator::default() }).contains("mixing"));
    assert!(refusal(Generator { degree: 1e18, ..Generator::default() }).contains("degree"));
    for (nodes, what) in [(200_000_000, "3200000000 edges"), (100_000_000, "feature values")] {
        let error = refusal(Generator { nodes, ..Generator::default() });
        assert_says(&error, &["generate.nodes", what, "limit is 2147483648"]);
    }
}

#[test]
fn mean_degrees_are_as_documented() {
    for (degree, mean) in [(4.0, 3.6), (16.0, 13.2), (50.0, 34.8)] {
        let dataset = Generator { degree, ..Generator::default() }.generate(0).unwrap();
        assert!((dataset.graph().edges() as f64 / 20_000.0 - mean).abs() < 0.05, "{degree}");
    }
}
