use std::{
    fs,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use burn::{Tensor, tensor::Device};
use graphfeed::{
    datasets::npy,
    prelude::*,
    train::{Config, Error, Gnn, Job, NodeTask, Report, Result, SavedRun, Split, Task, Trainer},
};
use tempfile::tempdir;

use crate::support::{small, train_into};

/// The node task, with `hook` applied to each step's number and loss.
struct Hooked<F>(NodeTask, AtomicUsize, F);

impl<F: Fn(usize, Tensor<1>) -> Tensor<1> + Sync> Task<Gnn> for Hooked<F> {
    fn metric(&self) -> &'static str {
        Task::<Gnn>::metric(&self.0)
    }

    fn loss(&self, model: &Gnn, batch: &GraphBatch) -> Result<Tensor<1>> {
        Ok((self.2)(self.1.fetch_add(1, Relaxed), self.0.loss(model, batch)?))
    }

    fn score(&mut self, model: &Gnn, split: Split, device: &Device) -> Result<Option<f64>> {
        self.0.score(model, split, device)
    }
}

fn fit(
    config: &Config,
    trainer: Trainer,
    hook: impl Fn(usize, Tensor<1>) -> Tensor<1> + Sync,
) -> Result<Report> {
    let job = Job::new(config.clone())?;
    let model = Gnn::for_job(&job, &Device::flex().autodiff())?;
    let loader = model.configure(job.loader()?).build()?;
    let task = Hooked(NodeTask::new(job.dataset())?, AtomicUsize::new(0), hook);
    Ok(trainer.fit(&job, task, model, loader)?.1)
}

fn saved_in(out: &Path, mut config: Config) -> Config {
    config.train.out = Some(out.into());
    config
}

fn weights(out: &Path) -> Vec<u8> {
    fs::read(out.join("best.bpk")).unwrap()
}

/// Each epoch's line of the metrics, without its time.
fn metrics(out: &Path) -> Vec<String> {
    let text = fs::read_to_string(out.join("metrics.csv")).unwrap();
    text.lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0.into()).collect()
}

#[test]
fn every_layer_learns_with_every_sampler() {
    for sampler in ["cluster", "neighbor", "labor", "saint"] {
        for model in ["cluster_gcn", "gcn", "sage", "gat", "gatv2", "gin"] {
            let config = small(&[
                &format!(
                    "sampler={{kind='{sampler}',parts_per_batch=1,batch_size=90,roots=60,steps_per_epoch=4}}"
                ),
                &format!("model.kind={model}"),
                "model.layers=2",
                "train={epochs=12,learning_rate=0.02}",
            ]);
            let test = train_into(config, tempdir().unwrap().path()).unwrap().test.unwrap();
            assert!(test > 0.8, "{model} with {sampler} batches scores {test}");
        }
    }
}

#[test]
fn on_the_generated_graph_a_gnn_clearly_beats_an_mlp() {
    let [mlp, gnn] = ["sampler.fanouts=[0,0]", "sampler.fanouts=[10,10]"].map(|fanouts| {
        let settings =
            ["dataset.generate={nodes=3000}", fanouts, "sampler.batch_size=128", "model.hidden=32"];
        let config = Config::default().with(&settings).unwrap();
        let job =
            Job::new(config.with(&["train={epochs=12,learning_rate=0.01}"]).unwrap()).unwrap();
        let out = tempdir().unwrap();
        let trainer = Trainer::new(&saved_in(out.path(), config)).unwrap();
        // The MLP is also scored without edges.
        let (whole, device) = (job.dataset(), Device::flex().autodiff());
        let edgeless =
            Dataset::new(GraphBuilder::plain(3000, Edges::from_pairs([])).unwrap().build())
                .with_features(whole.features().unwrap().clone())
                .and_then(|bare| bare.with_labels(whole.labels().unwrap().clone()))
                .and_then(|bare| bare.with_splits(whole.splits().clone()))
                .unwrap();
        let task =
            NodeTask::new(if fanouts.ends_with("[0,0]") { &edgeless } else { whole }).unwrap();
        let model = Gnn::for_job(&job, &device).unwrap();
        let loader = model.configure(job.loader().unwrap()).build().unwrap();
        trainer.fit(&job, task, model, loader).unwrap().1.test.unwrap()
    });
    assert!(mlp > 0.2 && gnn > mlp + 0.25 && gnn < 0.97, "the MLP scores {mlp}, the GNN {gnn}");
}

#[test]
fn multi_label_inductive_training_is_scored_by_micro_f1() {
    let config = small(&[
        "dataset.generate.multi_label=true",
        "sampler={inductive=true,parts_per_batch=1}",
        "model.precompute=true",
        "train={epochs=30,learning_rate=0.02}",
    ]);
    let report = train_into(config, tempdir().unwrap().path()).unwrap();
    assert_eq!(report.metric, "micro_f1");
    assert!(report.test.unwrap() > 0.6, "{report}");
}

#[test]
fn a_run_depends_on_its_seed_and_not_on_its_workers() {
    let [none, three, other] = [(0, 0), (0, 3), (1, 3)].map(|(seed, workers)| {
        let settings =
            [&format!("seed={seed}"), &format!("loader.workers={workers}"), "train.epochs=3"];
        let out = tempdir().unwrap();
        train_into(small(&settings), out.path()).unwrap();
        (weights(out.path()), metrics(out.path()))
    });
    assert!(none == three && none.0 != other.0);
}

#[test]
fn a_run_stopped_after_any_step_resumes_to_the_same_weights() {
    let config = small(&["sampler={fanouts=[4,4],batch_size=100}", "train.epochs=3"]);
    let whole = tempdir().unwrap();
    train_into(config.clone(), whole.path()).unwrap();
    for last in 0..11 {
        let out = tempdir().unwrap();
        let mut config = saved_in(out.path(), config.clone());
        let trainer = Trainer::new(&config).unwrap();
        let stop = trainer.stopper();
        let stopped = fit(&config, trainer, |step, loss| {
            assert!(step < last || stop.request());
            loss
        });
        assert!(matches!(stopped, Err(Error::Interrupted(_))), "{stopped:?}");
        config.loader.workers = Some(last % 3);
        fit(&config, Trainer::resuming(&config).unwrap(), |_, loss| loss).unwrap();
        assert_eq!(metrics(out.path()), metrics(whole.path()), "stopped after step {last}");
        assert!(weights(out.path()) == weights(whole.path()), "stopped after step {last}");
    }
}

#[test]
fn another_job_does_not_resume_a_run() {
    let out = tempdir().unwrap();
    let config = saved_in(out.path(), small(&["train.epochs=1"]));
    train_into(config.clone(), out.path()).unwrap();
    let before = weights(out.path());
    for (change, cause) in [
        ("model.hidden=8", "`model.hidden` was 16, and is now 8"),
        ("dataset.generate.nodes=500", "other data: the edges, the features, the labels"),
    ] {
        let changed = config.with(&[change]).unwrap();
        let resumed =
            Trainer::resuming(&changed).and_then(|trainer| fit(&changed, trainer, |_, loss| loss));
        let message = resumed.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(weights(out.path()) == before);
}

#[test]
fn a_loss_that_turns_nan_stops_the_run_and_keeps_the_best_weights() {
    let [sound, broken] = [(); 2].map(|()| tempdir().unwrap());
    train_into(small(&["train.epochs=2"]), sound.path()).unwrap();
    let config = saved_in(broken.path(), small(&["train.epochs=9"]));
    let hook = |step, loss: Tensor<1>| if step == 2 { loss * f32::NAN } else { loss };
    let message = fit(&config, Trainer::new(&config).unwrap(), hook).unwrap_err().to_string();
    assert!(message.contains("epoch 3, because the loss is not finite"), "{message}");
    assert!(weights(broken.path()) == weights(sound.path()));
    SavedRun::open(broken.path()).unwrap().model(&Device::flex()).unwrap();
}

#[test]
fn patience_ends_a_run_that_has_stopped_improving() {
    let config = small(&["train={epochs=500,patience=4,learning_rate=0.05}"]);
    let report = train_into(config, tempdir().unwrap().path()).unwrap();
    assert_eq!(report.epochs, report.best_epoch + 4);
}

fn write_npy(path: &Path, shape: &[usize], values: &[i64]) {
    npy::write(&mut fs::File::create(path).unwrap(), shape, values).unwrap();
}

/// Triangles, each a part of its own, of which the first `labelled` nodes are trained on.
fn triangles(folder: &Path, count: i64, labelled: i64) -> Config {
    let nodes = 3 * count;
    let edges = (0..nodes).chain((0..nodes).map(|node| node / 3 * 3 + (node + 1) % 3));
    write_npy(&folder.join("edge_index.npy"), &[2, nodes as usize], &Vec::from_iter(edges));
    write_npy(&folder.join("x.npy"), &[nodes as usize, 1], &Vec::from_iter(0..nodes));
    let labels = (0..nodes).map(|node| if node < labelled { node % 2 } else { -1 });
    write_npy(&folder.join("y.npy"), &[nodes as usize], &Vec::from_iter(labels));
    let parts = format!("partition.parts={count}");
    let settings = [
        "dataset.undirected=true",
        "dataset.split=[1,0,0]",
        "dataset.labels.missing=['-1']",
        "dataset.labels.missing=['-1']",
        &parts,
        "sampler.parts_per_batch=1",
        "train.epochs=1",
    ];
    saved_in(&folder.join("run"), Config::read(folder, &settings).unwrap())
}

#[test]
fn a_batch_without_labels_takes_no_step_and_the_rest_count_by_their_targets() {
    let folder = tempdir().unwrap();
    let config = triangles(folder.path(), 3, 4);
    let losses = Mutex::new(Vec::new());
    let record = |_, loss: Tensor<1>| {
        losses.lock().unwrap().push(f64::from(loss.clone().into_scalar::<f32>()));
        loss
    };
    fit(&config, Trainer::new(&config).unwrap(), record).unwrap();
    let mut loader = Job::new(config).unwrap().loader().unwrap().build().unwrap();
    let sizes = loader.epoch(0).map(|batch| batch.unwrap().targets.len()).filter(|&size| size > 0);
    let losses = losses.into_inner().unwrap();
    assert_eq!(losses.len(), 2);
    let expected: f64 = sizes.zip(losses).map(|(size, loss)| size as f64 * loss / 4.0).sum();
    let found: f64 =
        metrics(&folder.path().join("run"))[0].split(',').nth(1).unwrap().parse().unwrap();
    assert!((found - expected).abs() < 1e-9, "{found}, not {expected}");
}
