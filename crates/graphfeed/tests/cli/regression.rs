//! Regression on nodes, from tables to predictions.

use crate::support::Desk;

const NODES: usize = 150;
const JOB: &str = "train prices.toml --set train.epochs=12";

/// A node's two targets, far from a mean of 0 and a deviation of 1. Every fourth lacks the second.
fn targets(node: usize) -> [f64; 2] {
    let [a, b] = inputs(node);
    let second = if node.is_multiple_of(4) { f64::NAN } else { 5e-3 * (3.0 + a - b) };
    [(9.0 + a + b).exp().round(), second]
}

fn inputs(node: usize) -> [f64; 2] {
    [(node * 7 % 11) as f64 / 5.0 - 1.0, (node * 5 % 13) as f64 / 6.0 - 1.0]
}

fn side(node: usize) -> &'static str {
    ["train", "train", "train", "val", "test"][node % 5]
}

/// The test nodes' targets are multiplied by `test_factor`.
fn prices(test_factor: f64) -> Desk {
    let (desk, mut edges, mut nodes) =
        (Desk::new(), String::new(), "id,a,b,price,rate,split\n".to_owned());
    for node in 0..NODES {
        let factor = if side(node) == "test" { test_factor } else { 1.0 };
        let ([a, b], [price, rate]) = (inputs(node), targets(node).map(|y| y * factor));
        edges += &format!("{node},{}\n", (node + 1) % NODES);
        nodes += &format!("{node},{a},{b},{price},{rate},{}\n", side(node));
    }
    desk.write("edges.csv", edges);
    desk.write("nodes.csv", nodes);
    desk.write(
        "prices.toml",
        r#"
        sampler = { fanouts = [2, 2], batch_size = 30 }
        model = { hidden = 16, dropout = 0.0 }
        train = { task = "regression", learning_rate = 0.02 }
        [dataset]
        undirected = true
        edges = "edges.csv"
        features = "nodes.csv"
        labels = { path = "nodes.csv", columns = ["price", "rate"], transform = "log" }
        "#,
    );
    desk
}

#[test]
fn scores_are_those_of_the_predictions_on_the_transformed_scale() {
    let desk = prices(1.0);
    let report = desk.json(&format!("{JOB} --set train.out=run"));
    desk.json("predict --run run --out p.csv");
    assert!(desk.text("p.csv").starts_with("id,price,rate\n"));
    let (rows, mut expected) = (desk.rows("p.csv"), [0.0; 4]);
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    for target in 0..2 {
        let actual = |node: usize| targets(node)[target].ln();
        let predicted = |node: usize| rows[&node.to_string()][target].parse::<f64>().unwrap().ln();
        let over = |wanted: &str, term: &dyn Fn(usize) -> f64| {
            let nodes = (0..NODES).filter(|&node| side(node) == wanted && !actual(node).is_nan());
            mean(nodes.map(term).collect())
        };
        let squared =
            |answer: &dyn Fn(usize) -> f64| over("test", &|n| (answer(n) - actual(n)).powi(2));
        let [of_train, of_test] = ["train", "test"].map(|wanted| over(wanted, &actual));
        let scores = [
            squared(&predicted).sqrt(),
            over("test", &|node| (predicted(node) - actual(node)).abs()),
            1.0 - squared(&predicted) / squared(&|_| of_test),
            squared(&|_| of_train).sqrt(),
        ];
        expected.iter_mut().zip(scores).for_each(|(sum, score)| *sum += score / 2.0);
    }
    for (key, expected) in ["rmse", "mae", "r2", "baseline"].into_iter().zip(expected) {
        assert!(
            (report[key].as_f64().unwrap() - expected).abs() < 1e-5,
            "{key}: {expected}, {report}"
        );
    }
    assert!(expected[2] > 0.8 && report["beats_baseline"] == true, "{report}");
    assert_eq!((&report["metric"], &report["test"]), (&"rmse".into(), &report["rmse"]));
    desk.fails("predict --run run --out q.csv --probabilities", "no probabilities");
}

#[test]
fn the_best_epoch_has_the_lowest_error_or_the_highest_r2() {
    let desk = prices(1.0);
    for (metric, sign) in [("mae", -1.0), ("r2", 1.0)] {
        let report =
            desk.json(&format!("{JOB} --set train.metric={metric} --set train.out={metric}"));
        let merit = |row: &Vec<String>| sign * row[1].parse::<f64>().unwrap();
        let epochs = desk.rows(&format!("{metric}/metrics.csv"));
        let (best, _) = epochs.iter().max_by(|a, b| merit(a.1).total_cmp(&merit(b.1))).unwrap();
        assert_eq!(report["best_epoch"].to_string(), *best);
    }
    desk.fails(&format!("{JOB} --set train.metric=accuracy"), "rmse, mae, r2");
    desk.fails(&format!("{JOB} --set train.class_weights=balanced"), "no classes");
}

#[test]
fn neither_the_test_targets_nor_a_stop_nor_a_store_change_the_predictions() {
    let [desk, other] = [1.0, 1000.0].map(prices);
    desk.json(&format!("{JOB} --set train.out=run"));
    other.json(&format!("{JOB} --set train.out=run --set train.epochs=5"));
    let info = other.json("import prices.toml --out store");
    assert_eq!(
        (&info["targets"][1]["name"], &info["targets"][1]["known"]),
        (&"rate".into(), &112.into())
    );
    other.write(
        "store.toml",
        other.text("prices.toml").split("undirected").next().unwrap().to_owned() + "path = 'store'",
    );
    other.json("train store.toml --resume --set train.out=run --set train.epochs=12");
    for desk in [&desk, &other] {
        desk.json("predict --run run --out p.npy");
    }
    assert!(desk.read("p.npy") == other.read("p.npy"));
    other.fails("train store", "`--set train.task=regression`");
    desk.fails("train job.toml --set train.task=regression", "as classes");
}

#[test]
fn one_target_is_predicted_for_new_data_without_any() {
    let desk = prices(1.0);
    let one = r#"--set dataset.labels={path="nodes.csv",column="price"} --set dataset.features.skip=["rate"]"#;
    desk.json(&format!("{JOB} --set train.out=run {one}"));
    desk.write("new/edges.csv", desk.read("edges.csv"));
    let rows = (0..NODES).map(|node| format!("{node},{},{}\n", inputs(node)[0], inputs(node)[1]));
    desk.write("new/nodes.csv", "id,a,b\n".to_owned() + &String::from_iter(rows));
    desk.json("predict --run run --out old.csv");
    desk.json("predict new --run run --out new.csv");
    assert!(desk.text("old.csv").starts_with("id,prediction\n"));
    assert_eq!(desk.text("old.csv"), desk.text("new.csv"));
}
