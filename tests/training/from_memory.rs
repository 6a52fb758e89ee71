use std::{assert_matches, fs, path::Path};

use burn::tensor::Device;
use graphfeed::{
    graph::{files::Existing, store},
    prelude::*,
    train::{
        Config, Error, Gnn, Job, LinkTask, NodeTask, Output, Report, Result, SavedRun, Task,
        Trainer, predict, train,
    },
};
use tempfile::tempdir;

use crate::support::{small, train_into};

fn generated(config: &Config, seed: u64) -> Dataset {
    config.dataset.generate.as_ref().unwrap().generate(seed).unwrap()
}

fn train_on(dataset: Dataset, config: &Config, out: &Path) -> Result<Report> {
    let mut config = config.clone();
    config.train.out = Some(out.into());
    let trainer = Trainer::resuming(&config)?;
    train(&trainer.job_from_dataset(config, dataset)?, trainer)
}

#[test]
fn data_in_memory_trains_resumes_and_predicts_as_the_same_data_from_a_config_does() {
    for task in ["sampler.inductive=true", "sampler.kind=pinsage", "loader.memory_mib=500"] {
        let config = small(&[task, "seed=3", "dataset.normalize=standardize", "train.epochs=4"]);
        let (folder, dataset) = (tempdir().unwrap(), generated(&config, 3));
        let [read, held] = ["read", "held"].map(|name| folder.path().join(name));
        let mut named = config.clone();
        named.train.out = Some(read.clone());
        let trainer = Trainer::new(&named).unwrap();
        train(&trainer.job(named).unwrap(), trainer).unwrap();
        train_on(dataset.clone(), &config.with(&["train.epochs=2"]).unwrap(), &held).unwrap();

        let other = train_on(generated(&config, 4), &config, &held);
        assert!(matches!(other, Err(Error::CannotResume { .. })), "{other:?}");
        assert_eq!(train_on(dataset.clone(), &config, &held).unwrap().epochs, 4);

        let runs = [&read, &held].map(|path| SavedRun::open(path).unwrap());
        let jobs = [runs[0].job(runs[0].config().clone()), runs[1].job_from_dataset(dataset)];
        let mut written = runs.iter().zip(jobs).map(|(run, job)| {
            let path = folder.path().join("shares.npy");
            predict(run, &job.unwrap(), Output::Probabilities, &path, Existing::Replace).unwrap();
            fs::read(path).unwrap()
        });
        assert!(written.next() == written.next(), "{task}");
        // The config's generator did not make the data, so it must not stand in for it.
        assert!(runs[1].job(runs[1].config().clone()).is_err());
    }
}

#[test]
fn links_in_memory_train_as_those_of_a_store_do() {
    let config = small(&["train.task=link", "train.epochs=2"]);
    let (folder, dataset) = (tempdir().unwrap(), generated(&config, 0));
    let path = folder.path().join("store");
    graphfeed::datasets::import(&config.dataset, 0, &path, store::Precision::F32).unwrap();
    let stored = config.clone().with_data(DatasetConfig::at(path));
    let read = train_into(stored, &folder.path().join("read")).unwrap();
    let held = train_on(dataset, &config, &folder.path().join("held")).unwrap();
    assert_eq!((held.val, held.test), (read.val, read.test));
}

/// What `fit` says is wrong, having left no run behind.
fn refusal(job: &Job, task: impl Task<Gnn>, of_loader: &Job) -> [&'static str; 2] {
    let (folder, mut config) = (tempdir().unwrap(), job.config().clone());
    config.train.out = Some(folder.path().join("run"));
    let model = Gnn::for_job(job, &Device::flex().autodiff()).unwrap();
    let loader = model.configure(of_loader.loader().unwrap()).build().unwrap();
    let outcome = Trainer::new(&config).unwrap().fit(job, task, model, loader);
    assert!(!folder.path().join("run").exists());
    match outcome.map(|(_, report)| report) {
        Err(Error::OtherData { user, differing }) => [user, differing],
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_loader_or_a_task_of_other_data_is_refused() {
    for sampler in ["sampler.kind=neighbor", "sampler.inductive=true"] {
        let job = Job::new(small(&[sampler])).unwrap();
        let (own, other) = (job.dataset(), generated(job.config(), 1));
        let Splits { train, val, test } = own.splits().clone();
        let bigger = small(&["dataset.generate.nodes=6000"]);
        for (differing, dataset) in [
            ("nodes", Ok(generated(&bigger, 0))),
            ("edges", Ok(other.clone())),
            ("features", own.clone().with_features(other.features().unwrap().clone())),
            ("labels", own.clone().with_labels(other.labels().unwrap().clone())),
            ("splits", own.clone().with_splits(Splits { train: test, val, test: train })),
        ] {
            let foreign = Job::from_dataset(job.config().clone(), dataset.unwrap()).unwrap();
            let task = |job| NodeTask::for_job(job).unwrap();
            assert_eq!(refusal(&job, task(&job), &foreign), ["loader", differing], "{sampler}");
            assert_eq!(refusal(&job, task(&foreign), &job), ["task", differing], "{sampler}");
        }
    }
}

#[test]
fn a_loader_of_the_data_before_the_job_split_it_is_refused() {
    let (folder, mut config) = (tempdir().unwrap(), small(&["sampler.fanouts=[3,3]"]));
    config.train.out = Some(folder.path().join("run"));
    let unsplit = generated(&config, 0).with_splits(Splits::default()).unwrap();
    let trainer = Trainer::new(&config).unwrap();
    let job = trainer.job_from_dataset(config, unsplit.clone()).unwrap();
    let model = Gnn::for_job(&job, &Device::flex().autodiff()).unwrap();
    let loader = model.configure(Loader::builder(&unsplit, NeighborSampler::new([3, 3])));
    let task = NodeTask::for_job(&job).unwrap();
    let outcome = trainer.fit(&job, task, model, loader.build().unwrap()).map(|(_, report)| report);
    assert_matches!(outcome, Err(Error::OtherData { user: "loader", differing: "splits" }));
}

#[test]
fn a_task_that_holds_out_other_links_than_the_loader_is_refused() {
    let config = small(&["train.task=link"]);
    let [job, other] = ["dataset.split=[0.8,0.1,0.1]", "dataset.split=[0.6,0.2,0.2]"]
        .map(|split| Job::new(config.with(&[split]).unwrap()).unwrap());
    assert_eq!(refusal(&job, LinkTask::for_job(&other).unwrap(), &job)[1], "held-out links");
}
