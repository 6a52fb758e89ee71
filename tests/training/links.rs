//! Link prediction learns what can be learnt, and nothing else.

use std::{fmt::Write, fs, path::Path};

use burn::{
    Tensor,
    tensor::{Device, TensorData},
};
use graphfeed::{
    graph::{NodeType, random},
    loader::LinkTargets,
    nn::Decoder,
    sample::LocalId,
    train::{Config, Report},
};
use rand::RngExt;

use crate::support::{real_data, train_into};

fn run(config: Config) -> Report {
    train_into(config, tempfile::tempdir().unwrap().path()).unwrap()
}

fn shipped(name: &str, settings: &[&str]) -> Config {
    Config::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("configs").join(name), settings)
        .unwrap()
}

#[test]
fn the_examples_configs_learn() {
    let links = run(shipped("link_prediction.toml", &[]));
    assert!(links.metric == "roc_auc" && links.test.unwrap() > 0.85, "{links}");
    assert!(links.details["mrr"] > 0.15 && links.details["hits_at_10"] > 0.6, "{links}");
    for settings in [&[][..], &["sampler.relation_fanouts={}", "sampler.kind=cluster"]] {
        let typed = run(shipped("hetero.toml", settings));
        assert!(typed.test.unwrap() > 0.8, "{typed}");
    }
}

/// Features wide enough to tell all nodes apart, so that a model could use any leak.
#[test]
fn a_random_graph_with_random_features_scores_at_chance() {
    const NODES: usize = 1000;
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut random::stream(0, "control", &[]));
    let (mut edges, mut features) = (String::new(), String::new());
    for time in 0..5 * NODES {
        writeln!(edges, "{},{},{time}", rng.random_range(0..NODES), rng.random_range(0..NODES))
            .unwrap();
    }
    for node in 0..NODES {
        let row: Vec<_> = (0..32).map(|_| rng.random_range(-1.7..1.7f32).to_string()).collect();
        writeln!(features, "{node},{}", row.join(",")).unwrap();
    }
    fs::write(folder.path().join("edges.csv"), edges).unwrap();
    let arrivals: Vec<_> = (0..NODES).map(|node| format!("{node},{}", node * 7 % NODES)).collect();
    let times = folder.path().join("times.csv");
    fs::write(&times, format!("id,day\n{}\n", arrivals.join("\n"))).unwrap();
    let dated = format!("dataset.times={}", times.display());
    fs::write(folder.path().join("x.csv"), features).unwrap();
    let job = "dataset.edges = {path = 'edges.csv', source = 0, target = 1}\n\
        dataset.features = 'x.csv'\ndataset.split = [0.7, 0.1, 0.2]\n\
        train = {task = 'link', epochs = 6, learning_rate = 0.01}\n\
        model = {kind = 'gcn', hidden = 32, dropout = 0.0}\n\
        links.eval_negatives = 3\nsampler.batch_size = 256";
    fs::write(folder.path().join("job.toml"), job).unwrap();
    let cases: [&[&str]; 4] = [
        &["dataset.undirected=true"],
        &["dataset.undirected=false", "sampler.reverse=true", "links.draw=degree"],
        &["dataset.undirected=true", "dataset.edges.time=2"],
        &["dataset.undirected=false", dated.as_str()],
    ];
    for settings in cases {
        let report = run(Config::read(folder.path().join("job.toml"), settings).unwrap());
        // Four standard errors for 1,000 links.
        assert!((report.test.unwrap() - 0.5).abs() < 0.042, "{settings:?}: {report}");
    }
}

#[test]
fn the_link_loss_and_its_gradient_match_a_plain_version() {
    let (pairs, labels, weights) =
        ([[0, 1], [0, 2], [2, 2], [1, 0]], [1, 0, 0, 1], [0.4, 0.1, 0.2, 0.3]);
    let targets = LinkTargets {
        ends: [NodeType(0); 2],
        pairs: pairs.iter().map(|pair| pair.map(LocalId)).collect(),
        labels: labels.to_vec().into(),
        weights: weights.to_vec().into(),
    };
    let values: Vec<f32> = (0..12).map(|at| 2.0 * (at as f32 * 1.7).sin()).collect();
    for (decoder, width, shift) in [(Decoder::Dot, 4, 0), (Decoder::Directed, 2, 2)] {
        let plain = |x: &[f64]| {
            let term = |at: usize| {
                let [u, v] = pairs[at].map(|row| 4 * row as usize);
                let score: f64 =
                    (0..width).map(|column| x[u + column] * x[v + shift + column]).sum();
                f64::from(weights[at]) * (score.exp().ln_1p() - f64::from(labels[at]) * score)
            };
            (0..4).map(term).sum::<f64>()
        };
        let data = TensorData::new(values.clone(), [3, 4]);
        let x = Tensor::<2>::from_data(data, &Device::flex().autodiff()).require_grad();
        let loss = decoder.loss([x.clone(), x.clone()], &targets).unwrap();
        let gradient = x.grad(&loss.backward()).unwrap().into_data();
        let exact: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        assert!((f64::from(loss.into_scalar::<f32>()) - plain(&exact)).abs() < 1e-5);
        for (at, slope) in gradient.iter::<f32>().enumerate() {
            let mut moved = exact.clone();
            moved[at] += 1e-6;
            assert!((f64::from(slope) - (plain(&moved) - plain(&exact)) / 1e-6).abs() < 1e-4);
        }
    }
}

/// The mean test score of three seeds, with `GRAPHFEED_DATA` in place of the config's `../data`.
fn on_real_data(name: &str, settings: &[&str]) -> (f64, Vec<Report>) {
    let mut config = shipped(name, settings);
    let shipped_data = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs/../data");
    for path in config.dataset.paths_mut() {
        if let Ok(file) = path.strip_prefix(&shipped_data) {
            *path = real_data(file.to_str().unwrap());
        }
    }
    let report = |seed| {
        config.seed = seed;
        run(config.clone())
    };
    let reports: Vec<_> = (0..3).map(report).collect();
    reports.iter().for_each(|report| println!("{name}: {:?} {:?}", report.test, report.details));
    (reports.iter().filter_map(|report| report.test).sum::<f64>() / 3.0, reports)
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn acm_papers_are_classified() {
    assert!(on_real_data("acm.toml", &[]).0 >= 0.84);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn coras_links_are_predicted() {
    let path = format!("dataset.path={}", real_data("cora-planetoid").display());
    assert!(on_real_data("cora_links.toml", &[&path]).0 >= 0.91);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn collegemsg_beats_the_most_recent_partner_on_new_pairs() {
    let (auc, reports) = on_real_data("collegemsg.toml", &[]);
    assert!(auc > 0.75);
    for Report { details, .. } in reports {
        assert!(details["new_pair_mrr"] > details["new_pair_recent_partner_mrr"]);
    }
}
