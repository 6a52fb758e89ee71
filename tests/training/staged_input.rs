//! Evaluation reads the features that training read, wherever a loader takes them from.

use std::{assert_matches, sync::Arc};

use burn::tensor::Device;
use graphfeed::{
    graph::{Features, NodeType, Table, files::Existing},
    loader::{self, Input, InputSource, LoaderBuilder, stages::Stage},
    prelude::*,
    sample::{Matrix, Subgraph},
    train::{
        Config, Error, Gnn, Inference, LinkTask, NodeTask, Output, Result, SavedRun, Task, Trainer,
        predict,
    },
};
use rand::RngExt;

use crate::support::small;

const NODES: usize = 600;

fn config(settings: &[&str]) -> Config {
    let base = ["sampler.fanouts=[3,3]", "train.epochs=2", "dataset.normalize=none"];
    small(&[&base, settings].concat())
}

fn generated() -> Dataset {
    load(&config(&[]).dataset, 0).unwrap().dataset
}

fn table(values: Vec<f32>) -> Arc<dyn Features> {
    Arc::new(Table::new(values, 12).unwrap())
}

/// The same data with its features negated, which a model must not be shown.
fn decoy(real: &Dataset) -> Dataset {
    let rows =
        Matrix::gather(&**real.features().unwrap(), &Vec::from_iter(0..NODES as u32)).unwrap();
    real.clone().with_features(table(rows.values().iter().map(|x| -x).collect())).unwrap()
}

fn service(real: &Dataset) -> Stage {
    let table = real.features().unwrap().clone();
    Stage::asynchronous("gather", move |_, (subgraph,): (Arc<Subgraph>,)| {
        let table = table.clone();
        async move {
            tokio::task::yield_now().await;
            Ok((Input::Rows(vec![Matrix::gather(&*table, NodeId::rows(subgraph.nodes()))?]),))
        }
    })
}

fn changed(input: &mut Input, change: impl FnMut(&mut f32)) {
    let Input::Rows(rows) = input else { panic!("the input is not rows") };
    rows[0].values_mut().iter_mut().for_each(change);
}

fn negation() -> Stage {
    Stage::blocking("negation", |_, (input,): (Arc<Input>,)| {
        let mut input = Arc::unwrap_or_clone(input);
        changed(&mut input, |x| *x = -*x);
        Ok((input,))
    })
}

fn noise() -> Stage {
    Stage::blocking("noise", |mut context, (input,): (Arc<Input>,)| {
        let mut input = Arc::unwrap_or_clone(input);
        changed(&mut input, |x| *x += context.rng.random::<f32>());
        Ok((input,))
    })
}

fn replacing(loader: LoaderBuilder, stage: Stage) -> LoaderBuilder {
    loader.stages(|stages| _ = stages.replace(stage))
}

fn after(loader: LoaderBuilder, earlier: &'static str, stage: Stage) -> LoaderBuilder {
    loader.stages(move |stages| _ = stages.insert_after(earlier, stage))
}

fn loader_of(dataset: &Dataset) -> LoaderBuilder {
    Loader::builder(dataset, NeighborSampler::new([3, 3]))
}

fn outputs(input: &InputSource, dataset: &Dataset) -> Result<Vec<f32>> {
    let model = Gnn::new(&config(&["model.kind=sage"]), 12, 4, &Device::flex())?;
    let (nodes, mut values) = (dataset.splits().test.clone(), Vec::new());
    Inference::reading(input, dataset, &model, 2, nodes)?.run(
        &model,
        &Device::flex(),
        |_, rows| {
            (0..rows.rows()).for_each(|row| values.extend_from_slice(rows.row(row)));
            Ok(())
        },
    )?;
    Ok(values)
}

fn source(loader: LoaderBuilder) -> loader::Result<InputSource> {
    loader.build()?.input_source()
}

#[test]
fn inference_reads_the_rows_of_a_loaders_stages_or_of_its_other_feature() {
    let real = generated();
    let (decoy, expected) = (decoy(&real), outputs(&InputSource::default(), &real).unwrap());
    assert_ne!(outputs(&InputSource::default(), &decoy).unwrap(), expected);
    let graph = decoy.graph().with_feature(NodeType(0), "real", real.features().unwrap().clone());
    let decoy = decoy.with_graph(graph.unwrap()).unwrap();
    for trained in [&decoy, &decoy.training_subgraph().unwrap()] {
        let served = || replacing(loader_of(trained), service(&real));
        for loader in [
            served(),
            after(served(), "gather", noise().training_only()),
            after(loader_of(trained), "gather", negation()),
            loader_of(trained).feature("real"),
        ] {
            let input = source(loader).unwrap();
            assert!(!input.is_dataset_input());
            assert_eq!(outputs(&input, &decoy).unwrap(), expected);
        }
    }
}

#[test]
fn inference_that_is_not_told_the_loader_refuses_data_whose_features_were_bypassed() {
    let real = generated();
    let decoy = decoy(&real);
    for (dataset, is_refused) in [(&real, false), (&decoy, true)] {
        let loader = replacing(loader_of(&dataset.training_subgraph().unwrap()), service(&real));
        loader.build().unwrap().epoch(0).for_each(|batch| drop(batch.unwrap()));
        let untold = outputs(&InputSource::default(), dataset);
        assert_eq!(matches!(untold, Err(Error::Loader(loader::Error::InputBypassed))), is_refused);
        assert_eq!(untold.is_ok(), !is_refused);
        outputs(&source(loader_of(dataset)).unwrap(), dataset).unwrap();
    }
}

#[test]
fn inference_that_was_planned_before_the_first_batch_refuses_them_too() {
    let (real, device) = (generated(), Device::flex());
    let (decoy, model) = (decoy(&real), Gnn::new(&config(&[]), 12, 4, &device).unwrap());
    let inference = Inference::new(&decoy, &model, 2, decoy.splits().val.clone()).unwrap();
    let mut loader = replacing(loader_of(&decoy), service(&real)).build().unwrap();
    loader.epoch(0).for_each(|batch| drop(batch.unwrap()));
    let outcome = inference.run(&model, &device, |_, _| Ok(()));
    assert_matches!(outcome, Err(Error::Loader(loader::Error::InputBypassed)));
}

#[test]
fn an_input_that_evaluation_cannot_repeat_is_refused() {
    let real = generated();
    let late = Stage::blocking("late", |_, (batch,): (Arc<Batch>,)| {
        let mut batch = Arc::unwrap_or_clone(batch);
        changed(&mut batch.input, |x| *x = -*x);
        Ok((batch,))
    });
    let by_edges = Stage::blocking("gather", |_, (subgraph,): (Arc<Subgraph>,)| {
        let mut input = Input::Rows(vec![Matrix::zeros(subgraph.node_count(), 12)]);
        changed(&mut input, |x| *x = subgraph.edge_count() as f32);
        Ok((input,))
    });
    for (loader, cause) in [
        (after(loader_of(&real), "gather", noise()), "[noise] make: it is random"),
        (after(loader_of(&real), "collate", late), "[late] make: it is random, or changed after"),
        (replacing(loader_of(&real), by_edges), "[gather] make: a node's row depends on the edges"),
        (replacing(loader_of(&real), service(&real).training_only()), "the types that it reads"),
    ] {
        let outcome = source(loader).map_err(Error::from).and_then(|input| outputs(&input, &real));
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_trainer_scores_on_what_its_loaders_stages_give() {
    let real = generated();
    for task in ["train.task=node", "train.task=link", "sampler.inductive=true"] {
        let folder = tempfile::tempdir().unwrap();
        let [own, served] = [("own", real.clone()), ("served", decoy(&real))].map(|(out, data)| {
            let mut config = config(&[task, "links.eval_negatives=3"]);
            config.train.out = Some(folder.path().join(out));
            let trainer = Trainer::new(&config).unwrap();
            let job = trainer.job_from_dataset(config, data).unwrap();
            let model = Gnn::for_job(&job, &Device::flex().autodiff()).unwrap();
            let loader = model.configure(job.loader().unwrap()).input(loader::InputKind::Rows);
            let loader = if out == "own" { loader } else { replacing(loader, service(&real)) };
            let task: Box<dyn Task<Gnn>> = match job.training_links().unwrap() {
                Some(_) => Box::new(LinkTask::for_job(&job).unwrap()),
                None => Box::new(NodeTask::for_job(&job).unwrap()),
            };
            (trainer.fit(&job, task, model, loader.build().unwrap()).unwrap().1, job)
        });
        assert_eq!((own.0.val, &own.0.details), (served.0.val, &served.0.details), "{task}");
        if task != "train.task=link" {
            let (run, path) = (SavedRun::open(&served.0.out).unwrap(), folder.path().join("y.npy"));
            let refusal = predict(&run, &served.1, Output::Classes, &path, Existing::Refuse);
            assert!(refusal.unwrap_err().to_string().contains("`Inference::reading`"));
        }
    }
}
