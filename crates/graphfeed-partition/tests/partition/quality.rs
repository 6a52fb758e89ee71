//! Cuts, weights, the further balances, and the figures that describe them.

use graphfeed_graph::{Dataset, Edges, Graph, GraphBuilder, NodeId, Splits, random};
use graphfeed_partition::{
    Balance, Method, Partition, PartitionOptions, partition, partition_with_progress,
    training_nodes,
};
use rand::{RngExt, seq::SliceRandom};

use crate::{METHODS, by, graph, grid, into};

/// Node `v` is in community `v % count`. Nine edges in ten are drawn inside one, most to low ids.
pub fn communities(count: u32, size: u32, edges_per_node: u32) -> Graph {
    let (nodes, mut rng) = (count * size, random::stream(0, "communities", &[]));
    let edges = (0..nodes * edges_per_node).map(|edge| {
        let (node, rank) = (edge % nodes, rng.random_range(0..size * size).isqrt());
        let community =
            if rng.random_bool(0.9) { node % count } else { rng.random_range(0..count) };
        (node, (size - 1 - rank) * count + community)
    });
    let edges = Edges::from_pairs(edges).undirected(true);
    GraphBuilder::plain(nodes as usize, edges).unwrap().build()
}

fn cut(graph: &Graph, options: &PartitionOptions) -> f64 {
    partition(graph, options).unwrap().edge_cut(graph)
}

#[test]
fn planted_communities_are_found() {
    // The larger graph has so many edges that its coarse levels drop some.
    for (count, edges_per_node) in [(60, 6), (1000, 12)] {
        let graph = communities(count, 100, edges_per_node);
        let planted = Partition::from_assignment((0..100 * count).map(|v| (v % count).into()));
        let best = planted.unwrap().edge_cut(&graph);
        let found = cut(&graph, &by(Method::Fast, count as usize));
        assert!(found < 1.15 * best, "{found} against {best}");
    }
}

#[test]
fn fast_cuts_about_as_little_as_metis_and_auto_no_more_than_either() {
    for graph in [grid(90), communities(37, 130, 4)] {
        for parts in [2, 13, 50] {
            let [metis, fast] = METHODS.map(|method| cut(&graph, &by(method, parts)));
            assert!(fast < 1.03 * metis, "{fast} against {metis} for {parts} parts");
            assert_eq!(cut(&graph, &into(parts)), if parts < 50 { fast.min(metis) } else { fast });
        }
    }
}

#[test]
fn heavy_edges_are_kept() {
    // On a strip of 30 by 60, the cheap cut runs across; with heavy long edges, it runs along.
    let along = (30..1800).map(|node| (node - 30, node));
    let across = (0..1800).filter(|node| node % 30 > 0).map(|node| (node - 1, node));
    let pairs: Vec<_> = along.chain(across).collect();
    for (heavy, light) in [(500.0, 1.0), (-5e37, 1e35), (5e-38, 0.0)] {
        let weights = pairs.iter().map(|(u, v)| if v - u == 30 { heavy } else { light });
        for (method, both_ways) in METHODS.into_iter().flat_map(|m| [(m, false), (m, true)]) {
            let edges = Edges::from_pairs(pairs.clone()).with_weights(weights.clone().collect());
            let strip = GraphBuilder::plain(1800, edges.undirected(both_ways)).unwrap().build();
            let [weighed, counted] = [false, true].map(|ignore_weights| {
                partition(&strip, &PartitionOptions { ignore_weights, ..by(method, 2) }).unwrap()
            });
            let [low, high] = [&weighed, &counted].map(|found| found.weight_cut(&strip));
            assert!(low < 0.5 * high, "{method:?} with {heavy}: {low} against {high}");
            assert!(counted.edge_cut(&strip) < weighed.edge_cut(&strip));
        }
    }
}

#[test]
fn an_edge_and_its_reverse_may_differ_in_weight() {
    // A ring in which only every other edge is heavy, and that in one direction.
    let pairs = (0..64).flat_map(|node| [(node, (node + 1) % 64), ((node + 1) % 64, node)]);
    let weights = (0..128).map(|edge| if edge % 4 == 3 { 100.0 } else { 1.0 }).collect();
    let edges = Edges::from_pairs(pairs).with_weights(weights);
    let ring = GraphBuilder::plain(64, edges).unwrap().build();
    for method in METHODS {
        let found = partition(&ring, &by(method, 4)).unwrap();
        assert_eq!(found.weight_cut(&ring), 8.0 / (96.0 + 3200.0));
    }
}

#[test]
fn training_nodes_and_edges_are_balanced_on_request() {
    // Half of the grid has diagonals too, and all training nodes lie in one corner.
    let steps = |node: u32| [1, 80, 81, 79].into_iter().take(if node < 3200 { 4 } else { 2 });
    let edges = (0..6319).flat_map(|node| steps(node).map(move |step| (node, node + step)));
    let uneven = graph(6400, edges);
    let marked: Vec<_> = (0..3200).filter(|node| node % 80 < 40).map(NodeId).collect();
    let is_even = |balance: Balance| balance.lowest > 0.9 && balance.highest < 1.1;
    for method in METHODS {
        for (balance_edges, count) in [(false, 0), (true, 0), (false, 1600), (true, 1600)] {
            let balance_nodes = marked[..count].to_vec();
            let options = PartitionOptions { balance_nodes, balance_edges, ..by(method, 40) };
            let found = partition(&uneven, &options).unwrap();
            let (edges, training) = (found.edge_balance(&uneven), found.balance_of(&marked));
            let about = format!("{method:?} {balance_edges} {count}: {edges:?} {training:?}");
            assert_eq!((is_even(edges), is_even(training)), (balance_edges, count > 0), "{about}");
            assert!(found.edge_cut(&uneven) < 0.25, "{about}");
        }
    }
}

#[test]
fn nodes_to_balance_are_counted_across_types_and_checked() {
    let typed = GraphBuilder::new().nodes("user", 4).unwrap().nodes("item", 6).unwrap().build();
    let splits = Splits::from_indices([0, 5], [1], [2]).unwrap();
    let dataset = Dataset::about(typed.clone(), "item").unwrap().with_splits(splits).unwrap();
    assert_eq!(training_nodes(&dataset), [NodeId(4), NodeId(9)]);
    let options = PartitionOptions { balance_nodes: vec![NodeId(10)], ..into(2) };
    let message = partition(&typed, &options).unwrap_err().to_string();
    assert!(message.contains("entry 0 of the nodes to balance"), "{message}");
}

#[test]
fn the_figures_of_a_small_example() {
    let edges = Edges::from_pairs([(0, 1), (1, 2), (3, 2), (0, 3)]);
    let graph = GraphBuilder::plain(4, edges.with_weights(vec![1.0, -2.0, 3.0, 4.0]));
    let (graph, given) =
        (graph.unwrap().build(), Partition::from_assignment([0, 1, 1, 1]).unwrap());
    assert_eq!((given.edge_cut(&graph), given.weight_cut(&graph)), (0.5, 0.5));
    assert_eq!(given.size_balance(), Balance { lowest: 0.5, highest: 1.5 });
    assert_eq!(given.edge_balance(&graph), Balance { lowest: 0.0, highest: 2.0 });
    assert_eq!(given.balance_of(&[NodeId(0), NodeId(3)]), Balance { lowest: 1.0, highest: 1.0 });
    assert_eq!(given.balance_of(&[]), Balance { lowest: 1.0, highest: 1.0 });
}

#[test]
fn the_kept_share_is_the_mean_over_epochs() {
    let grid = grid(30);
    let found = partition(&grid, &into(23)).unwrap();
    let mut rng = random::stream(0, "epochs", &[]);
    for parts_per_batch in [1, 5, 12, 23, 99] {
        let mut places: Vec<i64> = (0..23).collect();
        let epochs = (0..300).map(|_| {
            places.shuffle(&mut rng);
            let batch = |&part: &u32| places[part as usize] / parts_per_batch as i64;
            let batches = Partition::from_assignment(found.assignment().iter().map(batch));
            1.0 - batches.unwrap().edge_cut(&grid)
        });
        let expected = found.kept_share(found.edge_cut(&grid), parts_per_batch);
        assert!((epochs.sum::<f64>() / 300.0 - expected).abs() < 0.002);
    }
}

#[test]
fn progress_rises_through_every_stage() {
    let mut seen = Vec::new();
    partition_with_progress(&grid(150), &into(100), |progress| seen.push(progress)).unwrap();
    assert!(seen.is_sorted_by_key(|progress| progress.done));
    assert!((0.5..1.0).contains(&seen.last().unwrap().done));
    for stage in ["shrinking", "splitting", "refining"] {
        assert!(seen.iter().any(|progress| progress.stage == stage));
    }
}
