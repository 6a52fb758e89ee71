//! What a run reports, and what it is judged by.

use std::collections::{BTreeMap, BTreeSet};

use graphfeed::graph::random;
use rand::RngExt;
use serde_json::Value;

use crate::support::Desk;

fn rows(desk: &Desk, file: &str) -> Vec<Vec<String>> {
    desk.text(file)
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(String::from).collect())
        .collect()
}

fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap_or_else(|| panic!("no `{key}` in {report}"))
}

/// 2,000 accounts, of which 3% are frauds whose first feature is higher by `signal`.
fn frauds(signal: f32) -> Desk {
    let (desk, rng) = (Desk::new(), &mut random::stream(0, "frauds", &[]));
    let [mut edges, mut x, mut y] = ["from,to\n", "id,a,b\n", "id,kind\n"].map(String::from);
    for node in 0..2000 {
        let (is_fraud, [a, b]) = (node % 33 == 0, rng.random::<[f32; 2]>());
        edges += &format!("n{node},n{}\n", rng.random_range(0..2000));
        x += &format!("n{node},{},{b}\n", a + signal * f32::from(is_fraud));
        y += &format!("n{node},{}\n", if is_fraud { "fraud" } else { "ok" });
    }
    desk.write("edges.csv", edges);
    desk.write("x.csv", x);
    desk.write("y.csv", y);
    desk.write(
        "job.toml",
        "dataset = {edges = 'edges.csv', features = 'x.csv', labels = 'y.csv', undirected = true}\n\
         sampler = {fanouts = [2], batch_size = 300}\ntrain = {epochs = 12, learning_rate = 0.05}",
    );
    desk
}

#[test]
fn a_rare_class_is_judged_by_roc_auc_and_can_be_weighted() {
    let desk = frauds(0.4);
    let report = desk.json("train job.toml --set train.out=run");
    assert!(report["metric"] == "roc_auc" && report["test"] == report["roc_auc"], "{report}");
    assert!(number(&report, "test") > 0.7 && number(&report, "best_epoch") > 1.0, "{report}");
    assert!(report["baseline"] == 0.5 && report["positive_class"] == "fraud", "{report}");

    // The same score, from the predictions and the recorded split.
    desk.json("predict --run run --probabilities --out shares.csv");
    let column =
        desk.text("shares.csv").split([',', '\n']).position(|name| name == "fraud").unwrap();
    let shares: BTreeMap<_, f64> = rows(&desk, "shares.csv")
        .iter()
        .map(|row| (row[0].clone(), row[column].parse().unwrap()))
        .collect();
    let tested = rows(&desk, "run/split.csv").into_iter().filter(|row| row[1] == "test");
    let (bad, good): (Vec<_>, Vec<_>) =
        tested.partition(|row| row[0][1..].parse::<u32>().unwrap() % 33 == 0);
    let wins =
        bad.iter().flat_map(|a| good.iter().filter(|b| shares[&a[0]] > shares[&b[0]])).count();
    assert!((wins as f64 / (bad.len() * good.len()) as f64 - number(&report, "test")).abs() < 1e-3);

    let recall = |report: &Value| {
        let mut classes = report["per_class"].as_array().unwrap().iter();
        number(classes.find(|class| class["class"] == "fraud").unwrap(), "recall")
    };
    let weighted = desk.json("train job.toml --set train.class_weights=balanced");
    assert!(recall(&weighted) > recall(&report) + 0.3, "{report}\n{weighted}");
}

#[test]
fn a_tie_goes_to_the_lower_loss_and_a_model_no_better_than_the_baseline_is_called_so() {
    let desk = frauds(0.0);
    let line = "train job.toml --set train.metric=Accuracy --set train.out=run";
    let summary = String::from_utf8(desk.command(line).output().unwrap().stdout).unwrap();
    assert!(summary.contains("(the commonest class). The model does not beat it."), "{summary}");
    let report: Value = serde_json::from_slice(&desk.read("run/result.json")).unwrap();
    assert!(report["baseline"] == report["accuracy"] && report["beats_baseline"] == false);
    let scores: Vec<_> =
        rows(&desk, "run/metrics.csv").into_iter().map(|row| row[2].clone()).collect();
    let best = number(&report, "best_epoch") as usize - 1;
    assert!(scores[..best].contains(&scores[best]), "{scores:?}, {best}");
    desk.fails("train job.toml --set train.metric=mrr", "scored by: roc_auc, average_precision");
}

#[test]
fn split_seed_alone_decides_the_split() {
    for task in ["node", "link"] {
        let desk = frauds(0.0);
        let split = |out: &str, setting: &str| {
            let keys = format!("--set train.epochs=1 --set train.task={task} --set model.hidden=4");
            desk.json(&format!("train job.toml {keys} --set train.out={out} --set {setting}"));
            desk.text(&format!("{out}/split.csv"))
        };
        let first = split("a", "seed=1");
        assert!(first.starts_with(if task == "node" {
            "id,split\nn"
        } else {
            "source,target,split\nn"
        }));
        assert!(first == split("b", "seed=2") && first != split("c", "dataset.split_seed=1"));
        assert!(desk.read("a/best.bpk") != desk.read("b/best.bpk"));
    }
}

#[test]
fn several_seeds_share_the_data_and_give_a_mean_and_a_deviation() {
    let desk = Desk::new();
    let report = desk.json("train job.toml --seeds 3 --set seed=5 --set train.out=all");
    let tests: Vec<_> =
        report["runs"].as_array().unwrap().iter().map(|run| number(run, "test")).collect();
    let mean = tests.iter().sum::<f64>() / 3.0;
    let deviation = (tests.iter().map(|test| (test - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    assert!((number(&report, "test_mean") - mean).abs() < 1e-12 && deviation > 0.0);
    assert!((number(&report, "test_sd") - deviation).abs() < 1e-12);
    assert_eq!(desk.text("all/seed-5/split.csv"), desk.text("all/seed-7/split.csv"));
    assert_eq!(report["runs"][0]["data"], report["runs"][2]["data"]);
    assert_eq!(desk.json("train job.toml --set seed=5")["test"], tests[0]);
    let again = desk.json("train job.toml --seeds 3 --set seed=5 --set train.out=all --resume");
    assert_eq!(again["test_mean"], report["test_mean"]);
}

#[test]
fn training_nodes_that_no_edge_reaches_are_refused() {
    let desk = Desk::new();
    let table = |name: &str, header: &str, row: fn(u32) -> String| {
        desk.write(name, (0..20).fold(header.to_string(), |text, at| text + "\n" + &row(at)));
    };
    table("edges.csv", "source,target,time", |at| format!("a{at},b{},{}", at % 5, 10 + at));
    table("y.csv", "id,label", |at| format!("a{at},{}", at % 3));
    table("times.csv", "id,time", |at| format!("a{at},{at}"));
    desk.write("times.csv", desk.text("times.csv") + "\nb0,0\nb1,0\nb2,0\nb3,0\nb4,0");
    let typed = "edges = {path = 'edges.csv', source_type = 'a', target_type = 'b'}\n\
        labels = {path = 'y.csv', node_type = 'a'}";
    let plain = "edges = {path = 'edges.csv'}\nlabels = 'y.csv'\nundirected = false";
    let both_ways = "--set dataset.undirected=true";
    let timed = format!("{both_ways} --set dataset.edges.time=time --set dataset.times=times.csv");
    for (dataset, settings, advice) in [
        (typed, "--set sampler.reverse=false", "set `sampler.reverse = true`"),
        (plain, "", "set `dataset.undirected = true`"),
        (plain, &format!("{both_ways} --set sampler.inductive=true"), "`sampler.inductive`"),
        (plain, &timed, "later than the node's own time"),
    ] {
        desk.write(
            "job.toml",
            format!("sampler.fanouts = [2]\ntrain.epochs = 1\n[dataset]\n{dataset}"),
        );
        desk.fails(&format!("train job.toml {settings}"), advice);
        assert!(!desk.path("runs").exists());
    }
    desk.json(&format!("train job.toml {both_ways}"));
}

/// Users of four groups buy their group's items. The columns are in the order item, user.
fn purchases() -> Desk {
    let (desk, rng) = (Desk::new(), &mut random::stream(0, "purchases", &[]));
    let mut files = [(); 3].map(|()| "what,who,day\n".to_string());
    for (user, item) in
        (0..80).flat_map(|user| (user % 4..60).step_by(4).map(move |item| (user, item)))
    {
        let day = rng.random_range(0..200usize);
        if day < 100 {
            files[(day / 10).saturating_sub(7)] += &format!("i{item},u{user},{day}\n");
        }
    }
    files[2] += "i0,stranger,99\n";
    ["train.csv", "val.csv", "test.csv"]
        .iter()
        .zip(files)
        .for_each(|(name, text)| desk.write(name, text));
    desk.write(
        "job.toml",
        "dataset.edges = {path = 'train.csv', source = 'who', target = 'what', source_type = 'user', target_type = 'item'}\n\
         links = {val = 'val.csv', test = 'test.csv', hits = [5], eval_negatives = 10}\n\
         sampler = {reverse = true, fanouts = [5]}\nmodel = {hidden = 16, embedding = 16}\n\
         train = {task = 'link', epochs = 10, learning_rate = 0.03, metric = 'recall_at_5'}",
    );
    desk
}

#[test]
fn the_users_own_links_are_ranked_among_all_destinations() {
    let desk = purchases();
    let report = desk.json("train job.toml --set train.out=run");
    let tests: BTreeSet<_> =
        rows(&desk, "test.csv").iter().map(|row| [row[1].clone(), row[0].clone()]).collect();
    let tests: BTreeSet<_> = tests.into_iter().filter(|pair| pair[0] != "stranger").collect();
    let recorded = rows(&desk, "run/split.csv").into_iter().filter(|row| row[2] == "test");
    assert_eq!(BTreeSet::from_iter(recorded.map(|row| [row[0].clone(), row[1].clone()])), tests);
    assert!(report["unknown_links"] == 1 && report["scored_links"] == tests.len(), "{report}");

    // `predict` sees the training links alone, and leaves them out of its lists.
    desk.json("predict --run run --top 5 --out top.csv");
    let users: BTreeSet<_> = tests.iter().map(|pair| &pair[0]).collect();
    let hits = rows(&desk, "top.csv")
        .into_iter()
        .filter(|row| tests.contains(&[row[0].clone(), row[1].clone()]));
    let share =
        |row: Vec<String>| 1.0 / tests.iter().filter(|pair| pair[0] == row[0]).count() as f64;
    let recall = hits.map(share).sum::<f64>() / users.len() as f64;
    assert!((number(&report, "test") - recall).abs() < 1e-9, "{recall}: {report}");
    assert!(
        report["beats_baseline"] == true
            && report["baseline_name"] == "the most popular destination"
    );

    // Held-out links that the edges hold too are hidden from training all the same.
    let all = ["val.csv", "test.csv"].map(|name| desk.text(name).replace("what,who,day\n", ""));
    desk.write("all.csv", desk.text("train.csv") + &all.concat().replace("i0,stranger,99\n", ""));
    desk.json("train job.toml --set train.out=whole --set dataset.edges.path=all.csv --set dataset.edges.relation=train");
    assert!(desk.read("whole/best.bpk") == desk.read("run/best.bpk"));

    desk.fails("predict --run run --top 5 --out test.csv --overwrite", "input");
    desk.fails("train job.toml --set links.val=test.csv", "is a test link too");
    desk.write("other.csv", "what,who\nu1,i1\n");
    desk.fails("train job.toml --set links.test=other.csv", "`links.test` holds no link");
}

#[test]
fn held_out_links_are_read_as_the_edges_were() {
    let desk = purchases();
    let pairs = |file: &str| {
        let all = rows(&desk, file).into_iter().filter(|row| row[1] != "stranger");
        Vec::from_iter(all.map(|row| [row[1].clone(), row[0].clone()]))
    };
    let table = |header: &str, file: &str, row: fn(&[String; 2]) -> String| {
        header.to_string() + &String::from_iter(pairs(file).iter().map(row))
    };
    std::fs::create_dir(desk.path("data")).unwrap();
    desk.write("data/edges.csv", table("who,what\n", "train.csv", |[u, i]| format!("{u},{i}\n")));
    desk.write("data/test.csv", table("what,who\n", "test.csv", |[u, i]| format!("{i},{u}\n")));
    desk.write(
        "keys.toml",
        "dataset.edges = {path = 'train.csv', source = 'who', target = 'what'}",
    );
    desk.json("import keys.toml --out store");

    let options = "--set train.task=link --set train.epochs=1 --set dataset.undirected=false \
                   --set sampler.reverse=true --set model.hidden=8";
    for (at, data) in [
        "data --set dataset.edges.header=true --set links.test=data/test.csv",
        "store --set links.test=test.csv",
        "keys.toml --set links.test.path=test.csv --set links.test.header=true",
    ]
    .iter()
    .enumerate()
    {
        desk.json(&format!("train {data} {options} --set train.out=run{at}"));
        let recorded = rows(&desk, &format!("run{at}/split.csv"));
        let tests = recorded.into_iter().filter(|row| row[2] == "test");
        let tests = BTreeSet::from_iter(tests.map(|row| [row[0].clone(), row[1].clone()]));
        assert_eq!(tests, BTreeSet::from_iter(pairs("test.csv")), "{data}");
    }

    let marked = table("who,what,Label\n", "test.csv", |[u, i]| format!("{u},{i},1\n"));
    desk.write("marked.csv", marked.clone() + "u0,i1,0\n");
    let train = "train job.toml --set train.epochs=1 --set links.test=marked.csv";
    desk.fails(train, "marks this row as no link");
    desk.write("marked.csv", marked);
    assert!(desk.json(train)["scored_links"] == pairs("test.csv").len());
}

#[test]
fn the_users_own_timed_links_must_be_the_latest() {
    let desk = purchases();
    let timed = "train job.toml --set dataset.edges.time=day --set train.epochs=2";
    let report = desk.json(timed);
    assert!(report["scored_links"] == rows(&desk, "test.csv").len() - 1, "{report}");
    assert!(number(&report, "ndcg_at_5") > 0.0 && number(&report, "recent_partner_mrr") > 0.0);
    desk.fails(
        &format!("{timed} --set links.val=test.csv --set links.test=val.csv"),
        "test on the latest",
    );
    for (day, cause) in [(99_000, "save both in one unit"), (3, "hold out the latest links")] {
        desk.write("odd.csv", format!("what,who,day\ni0,u0,{day}\ni4,u0,{day}\n"));
        desk.fails(&format!("{timed} --set links.val=[] --set links.test=odd.csv"), cause);
    }
}
