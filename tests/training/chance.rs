//! With nothing to learn, every task and sampler scores what chance does.

use std::{collections::BTreeSet, fs, ops::Range, path::Path};

use graphfeed::{
    graph::random::{self, Rng},
    train::{Config, Report},
};
use rand::RngExt;
use tempfile::{TempDir, tempdir};

use crate::support::train_into;

const NODES: u32 = 1000;

fn write(folder: &Path, name: &str, header: &str, rows: u32, row: impl FnMut(u32) -> String) {
    let rows: Vec<_> = (0..rows).map(row).collect();
    fs::write(folder.join(name), format!("{header}\n{}\n", rows.join("\n"))).unwrap();
}

/// A few hubs have most of the edges, and a long tail has one each.
fn skewed(rng: &mut Rng) -> u32 {
    (f64::from(NODES) * rng.random::<f64>().powi(4)) as u32
}

/// Tables in which nothing tells anything about the labels, or about the links of `even` and `sparse`.
fn tables() -> TempDir {
    let (temporary, rng) = (tempdir().unwrap(), &mut random::stream(0, "chance", &[]));
    let (folder, edges) = (temporary.path(), "source,target,time");
    let any = |rng: &mut Rng, count: u32| rng.random_range(0..count);
    write(folder, "hubs.csv", edges, 4 * NODES, |at| {
        format!("{},{},{at}", any(rng, NODES), skewed(rng))
    });
    write(folder, "tail.csv", edges, NODES, |at| {
        format!("{},{},{at}", skewed(rng), any(rng, NODES))
    });
    write(folder, "even.csv", edges, 3 * NODES, |at| {
        format!("{},{},{at}", any(rng, NODES), any(rng, NODES))
    });
    write(folder, "sparse.csv", edges, 6000, |at| {
        format!("{},{},{at}", any(rng, 9000), any(rng, 9000))
    });
    let mut parts = BTreeSet::new();
    write(folder, "shops.csv", edges, 5000, |at| {
        let (shop, part) = (any(rng, 1500), any(rng, 9000));
        parts.insert(part);
        format!("{shop},{part},{at}")
    });
    // These list only the parts that have a link, as an export of orders does.
    let parts = Vec::from_iter(parts);
    let of_each_part = |name, header, rng: &mut Rng, values: Range<i32>| {
        let row = |at: u32| format!("{},{}", parts[at as usize], rng.random_range(values.clone()));
        write(folder, name, header, parts.len() as u32, row);
    };
    of_each_part("kinds.csv", "source,target", rng, 0..20);
    of_each_part("made.csv", "id,time", rng, -5000..0);
    write(folder, "busy.csv", edges, 5000, |at| format!("{},{},{at}", skewed(rng), any(rng, 9000)));
    write(folder, "y.csv", "id,label", NODES, |node| format!("{node},{}", any(rng, 2)));
    write(folder, "times.csv", "id,time", NODES, |node| format!("{node},{}", any(rng, 4 * NODES)));
    write(folder, "x.csv", "id,a,b,c,d,e,f,g,h", NODES, |node| {
        (0..8).fold(node.to_string(), |row, _| format!("{row},{:.3}", rng.random::<f32>()))
    });
    temporary
}

fn run(folder: &TempDir, dataset: &str, settings: &[&str]) -> Report {
    let job = folder.path().join("job.toml");
    let usual = "model = {hidden = 16, embedding = 16, layers = 2, dropout = 0.0}\n\
        train = {epochs = 4, learning_rate = 0.02}\nlinks.eval_negatives = 10";
    fs::write(&job, format!("{usual}\n[dataset]\nsplit = [0.5, 0.1, 0.4]\n{dataset}")).unwrap();
    train_into(Config::read(job, settings).unwrap(), tempdir().unwrap().path()).unwrap()
}

/// Within four standard errors of a ROC-AUC of 0.5.
#[track_caller]
fn assert_chance(score: f64, [positives, negatives]: [usize; 2], case: &str) {
    let error = ((1.0 / positives as f64 + 1.0 / negatives as f64) / 12.0).sqrt();
    assert!((score - 0.5).abs() < 4.0 * error && error < 0.04, "{case}: {score} ± {error}");
}

#[test]
fn random_labels() {
    let folder = tables();
    let plain = "features = 'x.csv'\nlabels = 'y.csv'\nundirected = true";
    let typed = "features = {path = 'x.csv', node_type = 'user'}\n\
        labels = {path = 'y.csv', node_type = 'user'}\n\
        edges = {path = 'hubs.csv', source_type = 'user', target_type = 'item'}";
    let all = ["cluster", "neighbor", "labor", "saint", "pinsage"];
    let timed = "edges = {path = 'hubs.csv', time = 'time'}\ntimes = 'times.csv'";
    for (dataset, samplers) in [
        (format!("{plain}\nedges = 'hubs.csv'"), &all[..]),
        (format!("{plain}\nedges = 'tail.csv'"), &all),
        (typed.into(), &["cluster", "neighbor", "labor", "pinsage"]),
        (format!("{plain}\n{timed}"), &["neighbor", "labor"]),
    ] {
        for kind in samplers {
            let keys = "parts_per_batch=2,batch_size=128,roots=100,steps_per_epoch=4,visits=10";
            let sampler = format!("sampler={{kind='{kind}',reverse=true,two_hops=true,{keys}}}");
            let report = run(&folder, &dataset, &[&sampler]);
            let counts = [0, 1].map(|class| report.assessment.per_class[class].count as usize);
            assert_eq!(
                (report.metric, report.assessment.baseline.unwrap().score),
                ("roc_auc", 0.5)
            );
            assert_chance(report.test.unwrap(), counts, &format!("{kind} on {dataset}"));
        }
    }
}

/// Most nodes of these graphs have one link, so many exist only because of a held-out one.
#[test]
fn random_links() {
    let folder = tables();
    let between = "source_type = 'shop', target_type = 'part'";
    let kinds = "{path = 'kinds.csv', source_type = 'part', target_type = 'kind'}";
    let made = "times = {path = 'made.csv', node_type = 'part'}";
    let beside_hubs = "edges = [{path = 'even.csv', source_type = 'user', target_type = 'user'}, \
        {path = 'hubs.csv', source_type = 'user', target_type = 'item'}]";
    for (dataset, setting) in [
        (format!("edges = {{path = 'shops.csv', {between}}}"), "sampler.reverse=false"),
        (format!("edges = {{path = 'busy.csv', {between}}}"), "sampler.reverse=true"),
        (
            format!("edges = {{path = 'shops.csv', time = 'time', {between}}}"),
            "sampler.reverse=true",
        ),
        ("edges = 'sparse.csv'".into(), "dataset.undirected=false"),
        ("edges = 'sparse.csv'".into(), "dataset.undirected=true"),
        ("edges = {path = 'sparse.csv', time = 'time'}".into(), "dataset.undirected=true"),
        (beside_hubs.into(), "links.relation=even"),
        (format!("edges = [{{path = 'shops.csv', {between}}}, {kinds}]"), "links.relation=shops"),
        (
            format!("edges = {{path = 'shops.csv', time = 'time', {between}}}\n{made}"),
            "sampler.reverse=true",
        ),
    ] {
        for kind in ["sampler.kind=neighbor", "sampler.kind=labor"] {
            let report = run(&folder, &dataset, &["train.task=link", setting, kind]);
            let (counts, case) = (&report.assessment.counts, format!("{kind} on {dataset}"));
            let (scored, unseen) = (counts["scored_links"], counts.get("unseen_links"));
            assert_chance(report.test.unwrap(), [scored, 10 * scored], &case);
            assert_chance(report.assessment.baseline.unwrap().score, [scored, 10 * scored], &case);
            if let Some(&unseen) = unseen.filter(|&&unseen| unseen > 100) {
                assert_chance(report.details["unseen_roc_auc"], [unseen, 10 * unseen], &case);
            }
            assert!(report.details["recall_at_10"] < 0.03, "{case}");
        }
    }
}
