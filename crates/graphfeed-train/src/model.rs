use burn::{Tensor, module::Module, tensor::Device};
use graphfeed_burn::{
    Activation, Adjacency, GraphModel, Noise,
    layers::{ClusterGcn, Gat, Gcn, Init, Layer, Sage},
};
use graphfeed_graph::Dataset;
use graphfeed_sample::Norm;

use crate::{Config, Error, Job, Result, config::ModelKind, error::ensure};

/// With gradients and Adam's moments, these take 16 GiB.
const MOST_PARAMETERS: usize = 1 << 30;

#[derive(Module, Debug)]
enum AnyLayer {
    ClusterGcn(ClusterGcn),
    Gcn(Gcn),
    Sage(Sage),
    Gat(Gat),
}

/// The network that a config's `[model]` table describes: graph layers, with ReLU and dropout between.
#[derive(Module, Debug)]
pub struct Gnn {
    layers: Vec<AnyLayer>,
    dropout: f64,
    precompute: bool,
    #[module(skip)]
    norm: Norm,
}

/// The number of features that a model of `dataset` reads, and of classes that it scores.
pub(crate) fn widths_of(dataset: &Dataset) -> Result<[usize; 2]> {
    let missing = |what| Error::Invalid(format!("the data has no {what}: set `dataset.{what}`"));
    let features = dataset.features().ok_or_else(|| missing("features"))?;
    let labels = dataset.labels().filter(|labels| labels.classes() > 0);
    Ok([features.width(), labels.ok_or_else(|| missing("labels"))?.classes()])
}

impl Gnn {
    /// A model from the job's features to its classes, with first weights drawn from its seed.
    pub fn for_job(job: &Job, device: &Device) -> Result<Self> {
        ensure!(job.config().loader.features, "a model needs `loader.features = true`");
        let [inputs, outputs] = widths_of(job.dataset())?;
        Self::new(job.config(), inputs, outputs, device)
    }

    /// A model that reads `inputs` columns and gives `outputs`.
    pub fn new(config: &Config, inputs: usize, outputs: usize, device: &Device) -> Result<Self> {
        config.check()?;
        let (options, depth) = (&config.model, config.layers());
        let mut widths = vec![options.hidden; depth + 1];
        (widths[0], widths[depth]) = (inputs, outputs);
        let weights: usize = widths.windows(2).map(|pair| 2 * pair[0] * pair[1]).sum();
        ensure!(
            weights <= MOST_PARAMETERS,
            "the model would have about {weights} parameters, over the limit of {MOST_PARAMETERS}: lower `model.hidden`"
        );
        let init = &mut Init::new(config.seed, device);
        let layer = |index: usize| {
            let (from, to, is_last) = (widths[index], widths[index + 1], index + 1 == depth);
            match config.model_kind() {
                ModelKind::ClusterGcn if is_last => {
                    AnyLayer::ClusterGcn(ClusterGcn::without_layer_norm(from, to, init))
                }
                ModelKind::ClusterGcn => AnyLayer::ClusterGcn(ClusterGcn::new(from, to, init)),
                ModelKind::Gcn => AnyLayer::Gcn(Gcn::new(from, to, init)),
                ModelKind::Sage => AnyLayer::Sage(Sage::new(from, to, init)),
                ModelKind::Gat => {
                    AnyLayer::Gat(Gat::new(from, to, if is_last { 1 } else { options.heads }, init))
                }
            }
        };
        let (dropout, precompute) = (options.dropout, options.precompute);
        Ok(Self {
            layers: (0..depth).map(layer).collect(),
            dropout,
            precompute,
            norm: config.norm(),
        })
    }
}

impl GraphModel for Gnn {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, noise: Noise) -> Tensor<2> {
        let layer: &dyn Layer = match &self.layers[index] {
            AnyLayer::ClusterGcn(layer) => layer,
            AnyLayer::Gcn(layer) => layer,
            AnyLayer::Sage(layer) => layer,
            AnyLayer::Gat(layer) => layer,
        };
        let activation = match index + 1 == self.depth() {
            true => Activation::NONE,
            false => Activation::RELU.with_dropout(self.dropout, noise),
        };
        layer.forward(x, adjacency, activation)
    }

    fn norm(&self) -> Norm {
        self.norm
    }

    fn starts_by_aggregating(&self, index: usize) -> bool {
        !matches!(self.layers[index], AnyLayer::Gat(_))
    }

    fn precomputes(&self) -> bool {
        self.precompute
    }
}
