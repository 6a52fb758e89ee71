//! Tasks about whole graphs, from OGB's files to a prediction for each graph.

use std::fs;

use crate::{released::arrays, support::Desk};

const GRAPHS: usize = 90;
const JOB: &str = "train mols --set train.task=graph --set model.hidden=16 --set model.layers=2 \
    --set model.dropout=0 --set sampler.batch_size=8 --set train.learning_rate=0.01 --set train.epochs=8";

fn size(graph: usize) -> usize {
    3 + graph * graph % 5
}

/// Paths of equal atoms. In every other one, the first bond is of another kind.
fn molecules(desk: &Desk, folder: &str, graphs: usize, label: fn(usize) -> String) {
    let mut texts = [const { String::new() }; 6];
    for graph in 0..graphs {
        let [nodes, edges, pairs, atoms, bonds, labels] = &mut texts;
        *nodes += &format!("{}\n", size(graph));
        *edges += &format!("{}\n", size(graph) - 1);
        *labels += &(label(graph) + "\n");
        *atoms += &format!("{},2\n", 6 + graph / 2 % 3).repeat(size(graph));
        for node in 1..size(graph) {
            *pairs += &format!("{},{node}\n", node - 1);
            *bonds += if node == 1 && graph % 2 == 1 { "1\n" } else { "0\n" };
        }
    }
    let names = ["num-node-list", "num-edge-list", "edge", "node-feat", "edge-feat", "graph-label"];
    names
        .iter()
        .zip(texts)
        .for_each(|(name, text)| desk.write(&format!("{folder}/raw/{name}.csv"), text));
}

fn with_labels(label: fn(usize) -> String) -> Desk {
    let desk = Desk::new();
    molecules(&desk, "mols", GRAPHS, label);
    desk
}

#[test]
fn a_class_that_only_a_bond_shows_is_learnt_and_predicted_for_each_graph() {
    let desk = with_labels(|graph| (graph % 2).to_string());
    let report = desk.json(&format!("{JOB} --set train.out=run"));
    assert_eq!((&report["metric"], &report["test"]), (&"roc_auc".into(), &1.0.into()));
    assert_eq!(desk.rows("run/split.csv").len(), GRAPHS);
    assert_eq!(desk.json("predict --run run --out old.csv --probabilities")["graphs"], GRAPHS);

    // These lack two of the three kinds of atom, and must still get the run's columns.
    molecules(&desk, "new", 2, |_| String::new());
    fs::remove_file(desk.path("new/raw/graph-label.csv")).unwrap();
    desk.json("predict new --run run --out new.csv --probabilities");
    let [old, new] = ["old.csv", "new.csv"].map(|name| desk.rows(name));
    let [old, new] =
        [old, new].map(|rows| ["0", "1"].map(|id| rows[id][1].parse::<f64>().unwrap()));
    assert!(
        old[0] < old[1] && (0..2).all(|at| (old[at] - new[at]).abs() < 1e-5),
        "{old:?} {new:?}"
    );
    desk.json("predict new --run run --out rows.csv --embeddings");
    assert!(desk.rows("rows.csv").values().map(Vec::len).eq([16, 16]));
}

#[test]
fn a_run_that_is_resumed_from_a_store_with_other_workers_ends_the_same() {
    let desk = with_labels(|graph| (graph % 2).to_string());
    let info = desk.json("import mols --out store");
    assert_eq!((&info["graphs"], &info["feature_dim"]), (&GRAPHS.into(), &4.into()));
    let job = format!("{JOB} --set model.dropout=0.2 --set train.epochs=4");
    desk.json(&format!("{job} --set train.out=whole"));
    desk.json(&format!("{job} --set train.out=halves --set train.epochs=2 --set loader.workers=0"));
    desk.json(&format!("{job} --set train.out=halves --resume --set dataset.path=store"));
    assert_eq!(desk.losses("whole"), desk.losses("halves"));
    assert!(desk.read("whole/best.bpk") == desk.read("halves/best.bpk"));
}

/// A step this small leaves the weights as they were, so the loss in training, which pools tensors,
/// must be that of the predictions, which are pooled as they stream by.
#[test]
fn training_and_prediction_pool_alike() {
    let desk = with_labels(|graph| size(graph).to_string());
    for pooling in ["mean", "sum", "max"] {
        let job = format!("{JOB} --set train.task=graph_regression --set model.pooling={pooling}");
        desk.json(&format!(
            "{job} --set train.learning_rate=1e-12 --set train.epochs=1 --set train.out={pooling}"
        ));
        desk.json(&format!("predict --run {pooling} --out {pooling}.csv"));
        let (mut sides, rows) =
            (desk.rows(&format!("{pooling}/split.csv")), desk.rows(&format!("{pooling}.csv")));
        sides.retain(|_, side| side[0] == "train");
        let actual = |id: &String| size(id.parse().unwrap()) as f64;
        let mean = |term: &dyn Fn(&String) -> f64| {
            sides.keys().map(term).sum::<f64>() / sides.len() as f64
        };
        let squared = mean(&|id| (rows[id][0].parse::<f64>().unwrap() - actual(id)).powi(2));
        let expected = squared / (mean(&|id| actual(id).powi(2)) - mean(&actual).powi(2));
        let loss = desk.losses(pooling)[0];
        assert!((loss / expected - 1.0).abs() < 1e-3, "{pooling}: {loss}, not {expected}");
    }
}

#[test]
fn tasks_with_gaps_are_scored_on_what_is_known() {
    let desk = with_labels(|graph| match (graph % 3, graph % 2) {
        (0, flag) => format!("{flag},"),
        (1, flag) => format!(",{}", 1 - flag),
        (_, flag) => format!("{flag},{}", 1 - flag),
    });
    let report = desk.json(&format!("{JOB} --set train.out=run"));
    assert_eq!((&report["metric"], &report["test"]), (&"roc_auc".into(), &1.0.into()));
    let mut positives = desk.rows("run/split.csv");
    positives
        .retain(|id, side| side[0] == "test" && matches!(id.parse::<u32>().unwrap() % 6, 3 | 5));
    assert_eq!(report["per_class"][0]["count"], positives.len());
}

#[test]
fn a_sampled_batch_says_which_rows_and_bonds_are_whose() {
    let desk = with_labels(|graph| (graph % 2).to_string());
    desk.json("sample mols --set train.task=graph --set sampler.batch_size=5 --out b");
    let batch = arrays(&desk, "b/batch_00000.npz");
    let integers = |name: &str| Vec::from_iter(batch[name].iter().map(|&value| value as i64));
    let (graphs, owners) = (integers("graph_ids"), integers("batch"));
    let rows = graphs.iter().zip(0..).flat_map(|(&graph, at)| vec![at; size(graph as usize)]);
    assert_eq!(owners, Vec::from_iter(rows));
    assert_eq!(integers("y"), Vec::from_iter(graphs.iter().map(|graph| graph % 2)));
    let mut odd_bonds = vec![0; 5];
    let bonds = integers("edge_attr_0");
    for (bond, source) in bonds.chunks(2).zip(integers("edge_index_0")) {
        odd_bonds[owners[source as usize] as usize] += bond[1];
    }
    assert_eq!(odd_bonds, Vec::from_iter(graphs.iter().map(|graph| graph % 2 * 2)));
}

#[test]
fn a_task_or_sampler_that_does_not_suit_the_data_is_refused() {
    let desk = with_labels(|graph| (graph % 2).to_string());
    for line in ["train mols", "sample mols --out b", "train mols --set train.task=link"] {
        desk.fails(line, "`--set train.task=graph`");
    }
    desk.fails("train mols --set train.task=regression", "`--set train.task=graph_regression`");
    desk.fails("train job.toml --set train.task=graph", "the data is one graph");
    desk.fails(&format!("{JOB} --set sampler.kind=neighbor"), "goes with");
    desk.fails(&format!("{JOB} --set sampler.inductive=true"), "whole graphs");
}
