//! Tables with very many relations.

use graphfeed::graph::random;
use rand::RngExt;

use crate::support::Desk;

/// Writes `NAME.toml`, to predict the relation `r0`, which has a tenth of the random edges.
fn knowledge_graph(desk: &Desk, name: &str, [nodes, relations, edges]: [usize; 3]) {
    let mut rng = random::stream(0, "edges", &[]);
    let mut row = |edge: usize| {
        let (from, to) = (rng.random_range(0..nodes), rng.random_range(0..nodes));
        let relation = if edge < edges / 10 { 0 } else { edge % relations };
        format!("{from},r{relation},{to}\n")
    };
    let rows: String = (0..edges).map(&mut row).collect();
    desk.write(&format!("{name}.csv"), format!("source,kind,target\n{rows}"));
    let config = format!(
        "dataset.edges = {{ path = '{name}.csv', type = 'kind' }}\n\
         train = {{ task = 'link', epochs = 1 }}\nlinks.relation = 'r0'\n"
    );
    desk.write(&format!("{name}.toml"), config);
}

#[test]
fn relations_out_of_proportion_to_the_edges_are_refused() {
    let desk = Desk::new();
    knowledge_graph(&desk, "wide", [8000, 8000, 16_000]);
    let with_out = ["import --out s", "sample --out b", "partition --out p.npy"];
    for command in ["info", "train", "walk", "profile"].into_iter().chain(with_out) {
        desk.fails(&format!("{command} wide.toml"), "wide.csv: 8000 relations are too many");
    }
    // Among few nodes they take little room, but their weights would not.
    knowledge_graph(&desk, "narrow", [50, 2000, 4000]);
    assert_eq!(desk.json("info narrow.toml")["edges"], 4000);
    desk.fails("train narrow.toml", "2000 relations are too many for 4000 edges");
    desk.fails("profile narrow.toml --train", "lower `model.hidden`");
}

#[test]
fn hundreds_of_relations_train() {
    let desk = Desk::new();
    knowledge_graph(&desk, "some", [300, 200, 3000]);
    let sets = "--set model.hidden=8 --set model.embedding=8 --set train.out=run";
    assert!(desk.json(&format!("train some.toml {sets}"))["test"].is_f64());
    assert_eq!(desk.json("predict --run run --embeddings --out e.npy")["nodes"], 300);
}
