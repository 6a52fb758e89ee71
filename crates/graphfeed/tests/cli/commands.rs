use graphfeed::datasets::npy;

use crate::support::Desk;

#[test]
fn info_counts_the_data() {
    let desk = Desk::new();
    desk.ring("ring", [0.0; 6]);
    let info = desk.json("info ring");
    for (key, count) in
        [("nodes", 6), ("edges", 7), ("feature_dim", 1), ("classes", 2), ("train", 0)]
    {
        assert_eq!(info[key], count, "{key}");
    }
    assert_eq!(info["symmetric"], false);
    assert_eq!(desk.json("info ring --set dataset.undirected=true")["edges"], 12);
}

#[test]
fn each_run_gets_a_folder_of_its_own_and_two_processes_agree() {
    let desk = Desk::new();
    let [first, second] = [(); 2].map(|()| desk.json("train job.toml"));
    assert_eq!((&first["metric"], &first["epochs"]), (&"accuracy".into(), &3.into()));
    assert_eq!(first["test"], second["test"]);
    assert!(desk.read("runs/cluster_gcn/best.bpk") == desk.read("runs/cluster_gcn-2/best.bpk"));
    assert_eq!(desk.text("runs/cluster_gcn/metrics.csv").lines().count(), 4);
    assert!(desk.text("runs/cluster_gcn/curves.svg").starts_with("<svg"));
    let again = desk.json("train runs/cluster_gcn/config.toml --set train.out=again");
    assert_eq!(again["test"], first["test"]);
}

#[test]
fn nothing_is_overwritten() {
    let desk = Desk::new();
    desk.json("train job.toml --set train.out=run");
    desk.fails("train job.toml --set train.out=run", "holds an earlier run");
    desk.write("mine/config.toml", "mine");
    desk.write("mine/batch_00000.npz", "mine");
    desk.write("mine/a.npy", "mine");
    desk.fails("train job.toml --set train.out=mine", "is not empty");
    desk.fails("train job.toml --set train.out=mine --resume", "is not empty");
    desk.fails("sample job.toml --out mine", "--overwrite");
    desk.fails("partition job.toml --out mine/a.npy", "--overwrite");
    desk.fails("predict --run run --out mine/a.npy", "--overwrite");
    for name in ["config.toml", "batch_00000.npz", "a.npy"] {
        assert_eq!(desk.text(&format!("mine/{name}")), "mine");
    }
}

#[test]
fn predictions_give_the_reported_score() {
    let desk = Desk::new();
    let report = desk.json("train job.toml --set train.out=run");
    assert_eq!(desk.json("predict --run run --out classes.npy")["nodes"], 600);
    let classes = npy::read_integers(desk.path("classes.npy")).unwrap();
    let config = graphfeed::train::Config::at(desk.path("job.toml")).unwrap();
    let dataset = graphfeed::datasets::load(&config.dataset, 0).unwrap().dataset;
    let graphfeed::graph::LabelValues::Single(labels) = dataset.labels().unwrap().values() else {
        panic!("the generated graph has one class a node");
    };
    let test = &dataset.splits().test;
    let right = test.iter().filter(|node| classes[node.index()] == i64::from(labels[node.index()]));
    assert_eq!(report["test"], right.count() as f64 / test.len() as f64);

    desk.json("predict --run run --out classes.csv");
    let expected = (0..).zip(classes).map(|(node, class)| format!("{node},{class}\n"));
    assert_eq!(desk.text("classes.csv"), format!("id,prediction\n{}", String::from_iter(expected)));
    desk.json("predict --run run --out hidden.csv --embeddings");
    assert!(desk.text("hidden.csv").lines().all(|line| line.split(',').count() == 17));
}

#[test]
fn multi_label_predictions_are_zeros_and_ones() {
    let desk = Desk::new();
    desk.json("train job.toml --set dataset.generate.multi_label=true --set train.out=run");
    desk.json("predict --run run --out flags.csv");
    desk.json("predict --run run --out chances.csv --probabilities");
    let [flags, chances] = ["flags.csv", "chances.csv"].map(|name| {
        let text = desk.text(name);
        let cells = text.lines().skip(1).flat_map(|line| line.split(',').skip(1));
        Vec::from_iter(cells.map(String::from))
    });
    assert_eq!(flags.len(), 600 * 4);
    let least = graphfeed::train::Config::at(desk.path("run")).unwrap().train.threshold;
    assert!(least < 0.5);
    for (flag, chance) in flags.iter().zip(&chances) {
        assert_eq!(flag.as_str(), if chance.parse::<f64>().unwrap() > least { "1" } else { "0" });
    }
}

#[test]
fn another_graph_is_normalised_as_the_run_was() {
    let desk = Desk::new();
    desk.ring("ring", [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    // With two layers, node 4 does not hear of node 5, but statistics taken afresh would.
    desk.ring("other", [1.0, 2.0, 3.0, 4.0, 5.0, 600.0]);
    let settings = "--set dataset.normalize=standardize --set dataset.split=[1,0,0] \
        --set model.layers=2 --set dataset.undirected=false";
    desk.json(&format!("train ring {settings} --set train.out=run --set train.epochs=2"));
    let [ring, other] = ["ring", "other"].map(|name| {
        desk.json(&format!("predict {name} --run run --out {name}.csv --probabilities"));
        Vec::from_iter(desk.text(&format!("{name}.csv")).lines().skip(1).map(String::from))
    });
    assert!(ring[4] == other[4] && ring[5] != other[5], "{ring:?} and {other:?}");
    desk.fails("predict job.toml --run run --out wide.csv", "12");
}

#[test]
fn sampled_batches_are_the_same_bytes_for_any_workers() {
    let desk = Desk::new();
    for sampler in ["cluster", "neighbor", "labor", "saint"] {
        let [none, eight] = [0, 8].map(|workers| {
            let settings = format!("--set sampler.kind={sampler} --set loader.workers={workers}");
            let report = desk
                .json(&format!("sample job.toml --batches 3 --out {sampler}{workers} {settings}"));
            assert_eq!(report["batches"], 3);
            [0, 1, 2].map(|index| desk.read(&format!("{sampler}{workers}/batch_0000{index}.npz")))
        });
        assert!(none == eight && none[0] != none[1], "{sampler}");
    }
}

#[test]
fn a_written_partition_is_what_training_would_use() {
    let desk = Desk::new();
    let report = desk.json("partition job.toml --set partition.parts=6 --out parts.npy");
    assert!(report["edge_cut"].as_f64().unwrap() < 0.5, "{report}");
    let [own, given] = ["partition.parts=6", "partition.file=parts.npy"].map(|setting| {
        desk.json(&format!(
            "sample job.toml --set {setting} --set sampler.parts_per_batch=1 --out b --overwrite"
        ));
        desk.read("b/batch_00000.npz")
    });
    assert!(own == given);
}

#[test]
fn partition_reports_the_balances_that_were_asked_for() {
    let desk = Desk::new();
    for method in ["fast", "metis"] {
        let report = desk.json(&format!(
            "partition job.toml --out parts.npy --overwrite --set partition.method={method} \
             --set partition.parts=6 --set sampler.parts_per_batch=1 \
             --set partition.balance_train=true --set partition.balance_edges=true"
        ));
        for key in ["node_balance", "edge_balance", "train_balance"] {
            let [lowest, highest] = ["lowest", "highest"].map(|end| report[key][end].as_f64());
            assert!(lowest > Some(0.92) && highest < Some(1.08), "{report}");
        }
        let [cut, kept] = ["edge_cut", "kept_edges"].map(|key| report[key].as_f64().unwrap());
        assert_eq!(kept, 1.0 - cut);
    }
}

#[test]
fn profile_counts_the_batch_before_it_is_pruned() {
    let desk = Desk::new();
    let edges = desk.json("info job.toml")["edges"].as_f64();
    for option in ["", "--train"] {
        let profile = desk.json(&format!("profile job.toml --seconds 0.05 {option}"));
        assert_eq!(
            (profile["mean_nodes"].as_f64(), profile["mean_edges"].as_f64()),
            (Some(600.0), edges)
        );
    }
}
