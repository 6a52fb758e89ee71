//! Partitions of awkward graphs, users' own assignments, and the cache.

mod cache;
mod quality;
mod real;
mod shapes;

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId};
use graphfeed_partition::{Method, Partition, PartitionOptions, partition};

const METHODS: [Method; 2] = [Method::Metis, Method::Fast];

fn graph(nodes: u32, edges: impl IntoIterator<Item = (u32, u32)>) -> Graph {
    GraphBuilder::plain(nodes as usize, Edges::from_pairs(edges)).unwrap().build()
}

fn into(parts: usize) -> PartitionOptions {
    PartitionOptions { parts: Some(parts), ..Default::default() }
}

fn by(method: Method, parts: usize) -> PartitionOptions {
    PartitionOptions { method, ..into(parts) }
}

fn grid(side: u32) -> Graph {
    let across = (0..side * side).filter(move |node| node % side > 0).map(|node| (node - 1, node));
    graph(side * side, across.chain((side..side * side).map(|node| (node - side, node))))
}

#[test]
fn impossible_counts_give_the_allowed_range() {
    for parts in [0, 10, usize::MAX] {
        let message = partition(&grid(3), &into(parts)).unwrap_err().to_string();
        assert!(message.contains("allows 1 to 9"), "{message}");
    }
    for options in [into(1), PartitionOptions::default()] {
        let message = partition(&graph(0, []), &options).unwrap_err().to_string();
        assert!(message.contains("at least 1 node"), "{message}");
    }
}

#[test]
fn the_default_is_about_160_nodes_a_part() {
    let parts = |side| partition(&grid(side), &PartitionOptions::default()).unwrap().parts();
    assert_eq!((parts(1), parts(40)), (1, 10));
}

#[test]
fn only_the_seed_decides() {
    // The fast method's graph is large enough for all its steps to run in parallel.
    for (options, graph) in [
        (by(Method::Metis, 12), grid(60)),
        (by(Method::Fast, 200), quality::communities(200, 100, 16)),
    ] {
        let seeded = |seed| partition(&graph, &PartitionOptions { seed, ..options.clone() });
        let first = seeded(0).unwrap();
        assert_ne!(first, seeded(1 << 32).unwrap());
        std::thread::scope(|scope| {
            for threads in [1, 2, 7] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                let (seeded, first) = (&seeded, &first);
                scope.spawn(move || assert_eq!(&pool.install(|| seeded(0)).unwrap(), first));
            }
        });
    }
}

#[test]
fn a_typed_graph_is_one_graph() {
    // Two shops: even users buy even items, odd users odd ones.
    let buys = (0..40).flat_map(|user| (0..30).map(move |item| (user, 2 * item + user % 2)));
    let typed = GraphBuilder::new().nodes("user", 40).unwrap().nodes("item", 60).unwrap();
    let typed = typed.edges("user", "buys", "item", Edges::from_pairs(buys)).unwrap().build();
    for method in METHODS {
        let found = partition(&typed, &by(method, 2)).unwrap();
        assert_eq!((found.nodes(), found.edge_cut(&typed)), (100, 0.0));
    }
    let by_type = Partition::from_assignment((0..100).map(|id| i64::from(id >= 40))).unwrap();
    assert_eq!(by_type.edge_cut(&typed), 1.0);
}

#[test]
fn a_given_assignment_drops_unused_numbers() {
    let given = Partition::from_assignment([i64::MAX, 7, 0, 7]).unwrap();
    assert_eq!(given.assignment(), [2, 1, 0, 1]);
    assert_eq!(NodeId::rows(given.order()), [2, 1, 3, 0]);
    assert_eq!((given.bounds(), given.imbalance()), (&[0, 1, 3, 4][..], 1.5));
    assert_eq!(given.edge_cut(&graph(4, [(1, 3), (0, 0), (0, 1), (0, 1)])), 0.5);
    let message = Partition::from_assignment([0, 1, -1]).unwrap_err().to_string();
    assert!(message.contains("node 2 is -1"), "{message}");
    assert!(Partition::from_assignment([]).is_err());
}

#[test]
fn ids_past_2_to_the_24_stay_exact() {
    let last = (1 << 24) + 1;
    let given = Partition::from_assignment((0..=last).map(|id| i64::from(id == last))).unwrap();
    assert_eq!(given.members(1), [NodeId(last)]);
}
