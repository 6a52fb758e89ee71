//! What the data decides where a config names no model.

use std::{fs, path::Path, sync::Arc};

use graphfeed::{
    graph::{Features, NodeType, Table},
    prelude::*,
    train::{Config, Job, Report, Trainer, config::ModelKind, train},
};

use crate::support::real_data;

fn chosen(settings: &[&str], dataset: &Dataset) -> Job {
    Job::for_training(Config::default().with(settings).unwrap(), Some(dataset.clone()), 1).unwrap()
}

/// A ring of 400 nodes without features, whose classes are runs of this length. Every fourth validates.
fn ring(run: u32) -> Dataset {
    let edges = Edges::from_pairs((0..400).map(|node| (node, (node + 1) % 400))).undirected(true);
    let side = |kept: fn(u32) -> bool| (0..400).filter(|node| kept(node % 8)).map(NodeId).collect();
    let splits =
        Splits { train: side(|at| at < 6), val: side(|at| at == 6), test: side(|at| at == 7) };
    let labels = Labels::single((0..400).map(|node| node / run % 3)).unwrap();
    Dataset::new(GraphBuilder::plain(400, edges).unwrap().build())
        .with_labels(labels)
        .unwrap()
        .with_splits(splits)
        .unwrap()
}

fn rows(features: &dyn Features) -> Vec<f32> {
    let mut values = vec![0.0; features.rows() * features.width()];
    features.gather(&Vec::from_iter(0..features.rows() as u32), &mut values).unwrap();
    values
}

#[test]
fn the_model_follows_the_training_labels_and_keeps_every_key_that_is_given() {
    let [alike, unlike] = [40, 1].map(|run| chosen(&[], &ring(run)).config().clone());
    assert_eq!([alike.model.kind, unlike.model.kind], [ModelKind::Gcn, ModelKind::Sage].map(Some));
    assert!(unlike.model.residual && alike.train.patience.is_some() && alike.train.epochs > 50);
    assert_eq!(alike.partition.parts, Some(1));

    // These are the fixed defaults, which count as given too.
    let given =
        ["model.hidden=256", "Train.Epochs=50", "model={residual=false}", "sampler.fanouts=[3]"];
    let config = chosen(&[given[2], given[0], given[1], given[3]], &ring(1)).config().clone();
    assert_eq!((config.model.hidden, config.model.residual, config.layers()), (256, false, 1));
    assert_eq!((config.train.epochs, config.train.patience), (50, None));

    let named = Config::default().with(&["model.kind=sage", "model.degrees=true"]).unwrap();
    assert_eq!(*chosen(&["model.kind=sage"], &ring(1)).config(), named);
}

#[test]
fn degrees_count_only_the_edges_that_training_may_see() {
    let check = |seen: &Dataset| {
        let (edges, features) =
            (seen.graph().plain().unwrap().incoming(), seen.features().unwrap());
        let doublings = rows(&**features);
        assert!(edges.iter().any(|(_, sources)| sources.len() < 2));
        for ((_, sources), row) in edges.iter().zip(doublings.chunks(features.width())) {
            assert!((row.iter().sum::<f32>().exp2() - 1.0 - sources.len() as f32).abs() < 1e-4);
        }
    };
    check(&chosen(&["sampler.inductive=true"], &ring(40)).training_set().unwrap());
    let unlabelled = Dataset::new(ring(40).graph().clone());
    check(&chosen(&["train.task=link", "model.embedding=0"], &unlabelled).training_set().unwrap());

    let times = Vec::from_iter((0..400).map(f64::from));
    let timed = ring(40).graph().with_node_times(NodeType(0), times).unwrap();
    let timed = ring(40).with_graph(timed).unwrap();
    assert!(chosen(&["sampler.fanouts=[2]"], &timed).preprocessing().degree_types.is_empty());
    let forced = Config::default().with(&["sampler.fanouts=[2]", "model.degrees=true"]).unwrap();
    assert!(
        Job::from_dataset(forced, timed).is_err_and(|error| error.to_string().contains("future"))
    );

    // Nodes without times see every edge, whatever its time.
    let dated = ring(40).graph().map_relations(|_, edges| edges.retimed(|u, _, _| u.0.into()));
    let job = chosen(&[], &ring(40).with_graph(dated).unwrap());
    assert!(rows(&**job.dataset().features().unwrap()).iter().sum::<f32>() > 400.0);
}

#[test]
fn the_scale_of_an_array_makes_no_difference() {
    let scaled = |factors: [f32; 2]| {
        // An amount, and 40 words of which a node has one.
        let value = |at: usize| match (at / 41, at % 41) {
            (node, 40) => factors[0] * (node % 7) as f32,
            (node, word) => factors[1] * f32::from(node * 7 % 40 == word),
        };
        let features = Table::new(Vec::from_iter((0..400 * 41).map(value)), 41).unwrap();
        let job = chosen(&[], &ring(40).with_features(Arc::new(features)).unwrap());
        rows(&**job.dataset().features().unwrap())
    };
    let (usual, odd) = (scaled([1.0, 1.0]), scaled([1e6, 0.003]));
    assert!(usual.iter().zip(&odd).all(|(a, b)| (a - b).abs() < 1e-4));
    assert_eq!(usual[..40].iter().sum::<f32>(), 1.0);
}

fn run(config: Config, out: &Path, resumes: bool) -> Report {
    let config = config.with(&[format!("train.out={}", out.display())]).unwrap();
    let trainer = if resumes { Trainer::resuming(&config) } else { Trainer::new(&config) }.unwrap();
    train(&trainer.job(config).unwrap(), trainer).unwrap()
}

#[test]
fn a_chosen_run_resumes_exactly_and_its_saved_config_repeats_it() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let pairs =
        (0..600).map(|link| format!("u{},i{}\n", link % 100, link % 5 * 20 + link * 7 / 100 % 20));
    fs::write(at("buys.csv"), format!("user,item\n{}", String::from_iter(pairs))).unwrap();
    let edges = format!(
        "dataset.edges={{path='{}', source_type='user', target_type='item'}}",
        at("buys.csv").display()
    );
    for (name, settings) in
        [("nodes", &["dataset.generate.nodes=300"][..]), ("links", &[&edges, "train.task=link"])]
    {
        let (config, out) =
            (Config::default().with(settings).unwrap(), |run| at(&format!("{name}-{run}")));
        let whole = run(config.clone(), &out("whole"), false);
        assert!(whole.epochs > whole.best_epoch && whole.epochs < 1000, "validation stalls");
        run(config.with(&["train.epochs=2"]).unwrap(), &out("cut"), false);
        assert_eq!(run(config, &out("cut"), true).epochs, whole.epochs);
        run(Config::at(out("whole")).unwrap(), &out("again"), false);
        let [whole, cut, again] =
            ["whole", "cut", "again"].map(|run| fs::read(out(run).join("best.bpk")).unwrap());
        assert!(whole == cut && whole == again);
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn real_data_is_learned_without_tuning() {
    let jobs = [
        ("dataset = {path = 'airports-europe', undirected = true}", 0.5),
        (
            "[dataset]\nedges = 'cora-npy/edge_index.npy'\nlabels = 'cora-npy/y.npy'\ntrain = 'cora-npy/train_idx.npy'\n\
             val = 'cora-npy/val_idx.npy'\ntest = 'cora-npy/test_idx.npy'",
            0.65,
        ),
        (
            "dataset.edges = {path = 'lastfm/data1.txt', source = 0, target = 1, source_type = 'user', target_type = 'artist'}\n\
             train.task = 'link'\nlinks = {test = 'lastfm/test1.txt', hits = [20]}",
            0.26,
        ),
        (
            "dataset.edges = {path = 'umls/train.txt', source = 0, target = 2, type = 1}\n\
             train.task = 'link'\nlinks = {val = 'umls/valid.txt', test = 'umls/test.txt'}",
            0.8,
        ),
    ];
    for (text, least) in jobs {
        let (folder, sets) =
            (tempfile::tempdir().unwrap(), ["airports-europe", "cora-npy", "lastfm", "umls"]);
        let in_data = |text: String, name| {
            text.replace(&format!("'{name}"), &format!("'{}", real_data(name).display()))
        };
        fs::write(folder.path().join("job.toml"), sets.into_iter().fold(text.into(), in_data))
            .unwrap();
        let config = Config::at(folder.path().join("job.toml")).unwrap();
        let score = run(config, &folder.path().join("run"), false).test.unwrap();
        assert!(score >= least, "{text}: {score}");
    }
}

#[test]
fn a_resumed_run_keeps_what_it_began_with() {
    let folder = tempfile::tempdir().unwrap();
    let config = |settings: &[&str]| {
        Config::default().with(&[&["dataset.generate.nodes=300"], settings].concat()).unwrap()
    };
    for (name, first, patience) in
        [("named", ["model.kind=sage"], None), ("chosen", ["seed=0"], Some(80))]
    {
        let out = folder.path().join(name);
        run(config(&[first[0], "model.hidden=8"]), &out, false);
        let before = Config::at(&out).unwrap();
        run(config(&[&format!("train.epochs={}", before.train.epochs + 1)]), &out, true);
        let after = Config::at(&out).unwrap();
        assert_eq!(
            (after.model, after.partition, after.train.patience),
            (before.model, before.partition, patience)
        );
    }
}

#[test]
fn rare_flags_start_at_their_share_and_are_answered_below_one_half() {
    let flags =
        ndarray::Array2::from_shape_fn([400, 20], |(node, class)| u8::from(node / 20 == class));
    let dataset = ring(40).with_labels(Labels::multi(flags.view()).unwrap()).unwrap();
    let (folder, mut config) = (tempfile::tempdir().unwrap(), Config::default());
    config.train.out = Some(folder.path().into());
    let trainer = Trainer::new(&config).unwrap();
    let job = trainer.job_from_dataset(config, dataset).unwrap();
    assert_eq!([job.config().model.offset, job.config().train.threshold], [-2.9, 0.15]);
    let report = train(&job, trainer).unwrap();
    assert!(report.test.unwrap() > 0.7, "{:?}", report.test);
}
