//! A layer gets the weights that it needs, or those that were asked for, or it refuses.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::{Tensor, module::Param};
use graphfeed_burn::{
    Activation, Adjacency, GraphBatch, GraphModel, Noise,
    layers::{ClusterGcn, Gcn, Init, Layer, Rgcn, Sage},
};
use graphfeed_graph::{Dataset, Edges, GraphBuilder, NodeId, NodeType, random};
use graphfeed_loader::{Loader, LoaderBuilder};
use graphfeed_sample::{LocalEdges, NeighborSampler, Norm, Sampler, Scratch, Seeds, Subgraph};
use ndarray::array;

use crate::support::{array as values, device, tensor};

/// Node 0 hears from the others, which have 1 and 3.
fn dataset() -> Dataset {
    let graph = GraphBuilder::plain(3, Edges::from_pairs([(1, 0), (2, 0)])).unwrap();
    Dataset::new(graph.features(array![[8.0f32], [1.0], [3.0]]).unwrap().build())
}

fn sampled() -> Adjacency {
    let (seeds, rng) = (Seeds::Nodes(NodeType(0), &[NodeId(0)]), &mut random::stream(0, "", &[]));
    let subgraph =
        NeighborSampler::new([-1]).sample(dataset().graph(), seeds, rng, &mut Scratch::default());
    Adjacency::new(subgraph.unwrap().blocks()[0].edges().clone())
}

fn loader() -> LoaderBuilder {
    Loader::builder(&dataset(), NeighborSampler::new([-1])).nodes(vec![NodeId(0)])
}

fn first(loader: LoaderBuilder) -> GraphBatch {
    GraphBatch::new(loader.build().unwrap().epoch(0).next().unwrap().unwrap(), &device()).unwrap()
}

/// Layers whose output is the aggregate: two that need the mean, and two that need other norms.
fn layers() -> [Box<dyn Layer>; 4] {
    let init = &mut Init::new(0, &device());
    let param = |values: ndarray::Array2<f32>| Param::from_tensor(tensor(&values));
    let sage = Sage { weight: param(array![[0.0], [1.0]]), bias: init.constant(1, 0.0) };
    let mut rgcn = Rgcn::new(&[1], &[[NodeType(0); 2]], 1, init);
    (rgcn.own, rgcn.relations) = (vec![param(array![[0.0]])], vec![param(array![[1.0]])]);
    let gcn = Gcn { weight: param(array![[1.0]]), bias: init.constant(1, 0.0) };
    let cluster = ClusterGcn { linear: sage.clone(), layer_norm: None };
    [Box::new(sage), Box::new(rgcn), Box::new(gcn), Box::new(cluster)]
}

fn outputs(edges: &Adjacency) -> [Result<f32, String>; 4] {
    layers().map(|layer| {
        let run = || layer.forward(tensor(&array![[8.0], [1.0], [3.0]]), edges, Activation::NONE);
        let output = catch_unwind(AssertUnwindSafe(run));
        output.map(|output| values(output)[[0, 0]]).map_err(|panic| *panic.downcast().unwrap())
    })
}

#[test]
fn edges_without_a_chosen_norm_give_the_mean_or_a_refusal() {
    let copies = LocalEdges::from_pairs(&[(1, 0), (2, 0)], 3, 1).unwrap();
    let copies = copies.with_weights(vec![3.0, 1.0].into()).unwrap();
    let weighted = Subgraph::layered([0, 1, 2].map(NodeId).to_vec(), vec![copies.clone()]);
    for (edges, mean, advice) in [
        (sampled(), 2.0, "Normalization::apply"),
        (sampled().with_self_loops(), 4.0, "Normalization::apply"),
        (Adjacency::new(weighted.blocks()[0].edges().clone()), 1.5, "Normalization::apply"),
        (first(loader()).adjacency(0), 2.0, "LoaderBuilder::norm"),
    ] {
        let [sage, rgcn, gcn, cluster] = outputs(&edges);
        assert!([sage, rgcn].into_iter().all(|found| (found.unwrap() - mean).abs() < 1e-6));
        assert!([gcn, cluster].into_iter().all(|found| found.unwrap_err().contains(advice)));
    }
    let chosen = |norm: Norm| first(loader().norm(norm)).adjacency(0);
    for (edges, expected) in
        [(chosen(Norm::None), 4.0), (chosen(Norm::Mean), 2.0), (Adjacency::new(copies), 6.0)]
    {
        assert_eq!(outputs(&edges).map(Result::unwrap), [expected; 4]);
    }
}

struct Forgetful;
struct Choosing(Norm);

impl GraphModel for Forgetful {
    fn depth(&self) -> usize {
        1
    }

    fn layer(&self, _: usize, x: Tensor<2>, edges: &Adjacency, _: Noise) -> Tensor<2> {
        layers()[2].forward(x, edges, Activation::NONE)
    }
}

impl GraphModel for Choosing {
    fn depth(&self) -> usize {
        1
    }

    fn layer(&self, index: usize, x: Tensor<2>, edges: &Adjacency, noise: Noise) -> Tensor<2> {
        Forgetful.layer(index, x, edges, noise)
    }

    fn norm(&self) -> Norm {
        self.0
    }
}

#[test]
fn a_model_of_gcn_layers_must_name_its_norm_and_configure_its_loader() {
    let batch = first(Forgetful.configure(loader()));
    assert!(catch_unwind(AssertUnwindSafe(|| Forgetful.forward(&batch))).is_err());
    let unconfigured = Choosing(Norm::Symmetric).forward(&first(loader()));
    assert!(unconfigured.unwrap_err().to_string().contains("call `configure`"));
    let model = Choosing(Norm::Mean);
    assert_eq!(values(model.forward(&first(model.configure(loader()))).unwrap()), array![[2.0]]);
}
