//! A model's `embed` comes before the aggregation, whoever aggregates.

use std::sync::Arc;

use burn::{Tensor, module::Param, tensor::Device};
use graphfeed::{
    graph::NodeType,
    loader::{Input, LoaderBuilder, stages::Stage},
    nn::{self, changes_input},
    prelude::*,
    train::{Gnn, Inference, Job, NodeTask, Split, Task},
};
use ndarray::Array2;

use crate::{exactness::array, support::small};

const WIDTH: usize = 12;

/// The layer alone, which the other models wrap.
struct Bare(Sage);

/// Squares its features, and adds a learned row.
struct Embeds {
    bare: Bare,
    rows: Embedding,
    precomputes: bool,
}

/// The same, in `inputs`.
struct ReplacesInputs(Embeds);

/// Adds to its layer in `forward`.
struct Headed(Bare, fn(Tensor<2>) -> Tensor<2>);

macro_rules! one_layer {
    ($($path:tt).+) => {
        fn depth(&self) -> usize {
            1
        }

        fn layer(&self, _: usize, x: Tensor<2>, edges: &Adjacency, _: Noise) -> Tensor<2> {
            self.$($path).+.forward(x, edges, Activation::NONE)
        }

        fn starts_by_aggregating(&self, _: usize) -> bool {
            true
        }
    };
}

impl GraphModel for Bare {
    one_layer!(0);
}

impl GraphModel for Embeds {
    one_layer!(bare.0);

    fn embed(&self, of: NodeType, nodes: &[NodeId], x: Tensor<2>) -> nn::Result<Tensor<2>> {
        Ok(self.bare.embed(of, nodes, x)?.square() + self.rows.forward(nodes)?)
    }

    fn precomputes(&self) -> bool {
        self.precomputes
    }
}

impl GraphModel for ReplacesInputs {
    one_layer!(0.bare.0);

    fn inputs(&self, batch: &GraphBatch) -> nn::Result<Vec<Tensor<2>>> {
        Ok(vec![self.0.embed(NodeType(0), batch.nodes(), batch.input())?])
    }
}

impl GraphModel for Headed {
    one_layer!(0.0);

    fn forward(&self, batch: &GraphBatch) -> nn::Result<Tensor<2>> {
        self.0.forward(batch).map(self.1)
    }
}

fn bare(device: &Device) -> Bare {
    Bare(Sage::new(WIDTH, 4, &mut Init::new(0, device)))
}

fn embeds(precomputes: bool, device: &Device) -> Embeds {
    Embeds {
        bare: bare(device),
        rows: Embedding::new(600, WIDTH, &mut Init::new(1, device)),
        precomputes,
    }
}

fn first(loader: LoaderBuilder) -> Batch {
    loader.shuffle(false).build().unwrap().epoch(0).next().unwrap().unwrap()
}

fn everything(dataset: &Dataset) -> LoaderBuilder {
    Loader::builder(dataset, NeighborSampler::new([-1]))
        .nodes(dataset.splits().train[..50].to_vec())
}

#[track_caller]
fn assert_close(found: Array2<f64>, expected: &Array2<f64>) {
    assert_eq!(found.dim(), expected.dim());
    assert!((found - expected).iter().all(|error| error.abs() < 1e-3));
}

/// Against the layer called by hand, on rows that were embedded by hand.
fn check(dataset: &Dataset, model: &impl GraphModel, plain: &Embeds) {
    let on_device = |batch| GraphBatch::new(batch, &Device::flex()).unwrap();
    let rows = on_device(first(everything(dataset)));
    let x = rows.input().square() + plain.rows.forward(rows.nodes()).unwrap();
    let expected = array(plain.bare.0.forward(x, &rows.adjacency(0), Activation::NONE));

    let aggregated = first(model.configure(everything(dataset)));
    assert!(matches!(aggregated.input, Input::Aggregated(_)));
    assert_close(array(model.forward(&on_device(aggregated)).unwrap()), &expected);

    let inference =
        Inference::new(dataset, model, 1, dataset.splits().train[..50].to_vec()).unwrap();
    let mut found = Vec::new();
    let outcome = inference.run(model, &Device::flex(), |_, rows| {
        (0..rows.rows()).for_each(|row| found.extend(rows.row(row).iter().copied().map(f64::from)));
        Ok(())
    });
    outcome.unwrap();
    assert_close(Array2::from_shape_vec([50, 4], found).unwrap(), &expected);
}

#[test]
fn embedding_comes_first_in_batches_and_in_inference() {
    let (whole, device) = (Job::new(small(&[])).unwrap().dataset().clone(), &Device::flex());
    for dataset in [&whole.training_subgraph().unwrap(), &whole] {
        let plain = &embeds(false, device);
        check(dataset, plain, plain);
        check(dataset, &embeds(true, device), plain);
        check(dataset, &ReplacesInputs(embeds(false, device)), plain);
    }
}

#[test]
fn an_embedding_that_starts_at_zero_gets_its_gradient() {
    let (job, device) = (Job::new(small(&[])).unwrap(), &Device::flex().autodiff());
    let mut model = embeds(false, device);
    model.rows.table = Param::from_tensor(Tensor::zeros([600, WIDTH], device));
    let [found, expected] = [model.configure(everything(job.dataset())), everything(job.dataset())]
        .map(|loader| {
            let output = model.forward(&GraphBatch::new(first(loader), device).unwrap()).unwrap();
            array(model.rows.table.val().grad(&output.sum().backward()).unwrap())
        });
    assert!(expected.iter().any(|&gradient| gradient != 0.0));
    assert_close(found, &expected);
}

#[test]
fn only_a_model_that_embeds_gives_up_the_loaders_aggregation() {
    let (job, device) = (Job::new(small(&[])).unwrap(), &Device::flex());
    assert!(!changes_input(&Gnn::for_job(&job, device).unwrap(), WIDTH, device).unwrap());
    assert!(!changes_input(&bare(device), WIDTH, device).unwrap());
    assert!(changes_input(&embeds(false, device), WIDTH, device).unwrap());

    let pass =
        Stage::blocking("pass", |_, (input,): (Arc<Input>,)| Ok((Arc::unwrap_or_clone(input),)));
    let loader = bare(device).configure(everything(job.dataset()));
    let batch = first(loader.stages(|stages| _ = stages.insert_after("gather", pass)));
    assert!(matches!(batch.input, Input::Rows(_)));
}

#[test]
fn a_forward_that_adds_to_the_layers_is_refused_unless_it_changes_no_probability() {
    let (job, device) = (Job::new(small(&[])).unwrap(), &Device::flex());
    let score = |head: fn(Tensor<2>) -> Tensor<2>| {
        NodeTask::for_job(&job).unwrap().score(&Headed(bare(device), head), Split::Val, device)
    };
    let log_softmax = score(|x| burn::tensor::activation::log_softmax(x, 1));
    assert_eq!(log_softmax.unwrap(), score(|x| x).unwrap());
    assert!(score(|x| -x).unwrap_err().to_string().contains("other outputs than its layers"));
}
