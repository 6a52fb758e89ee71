//! A graph layer of your own, GATv2, trained and evaluated by graphfeed's trainer.
//!
//!     cargo run --example custom_layer [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]

use std::process::ExitCode;

use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed::{
    cli::{self, ExampleArgs},
    nn::{layers::Dense, ops},
    prelude::*,
    train::NodeTask,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Attention in which the ranking of a node's neighbours depends on that node (Brody et al. 2022).
#[derive(Module, Debug)]
struct Attention {
    source: Dense,
    destination: Dense,
    attention: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    heads: usize,
}

impl Attention {
    fn new(inputs: usize, outputs: usize, heads: usize, init: &mut Init) -> Self {
        Self {
            source: Dense::new(inputs, outputs, init),
            destination: Dense::new(inputs, outputs, init),
            attention: init.uniform([outputs], (heads as f32 / outputs as f32).sqrt()),
            bias: init.constant(outputs, 0.0),
            heads,
        }
    }

    fn forward(&self, x: Tensor<2>, edges: &Adjacency, activation: Activation) -> Tensor<2> {
        let edges = &edges.with_self_loops();
        let queries = self.destination.forward(edges.own_rows(x.clone()), Activation::NONE);
        let messages = self.source.forward(x, Activation::NONE);
        let ends = [messages.clone(), queries];
        let scores = ops::additive_scores(ends, self.attention.val(), self.heads, 0.2, edges);
        let sums = ops::weighted_sum(messages, ops::edge_softmax(scores, edges), edges);
        ops::activate(sums, Some(self.bias.val()), activation)
    }
}

#[derive(Module, Debug)]
struct Net {
    layers: Vec<Attention>,
    dropout: f64,
}

impl GraphModel for Net {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize, x: Tensor<2>, edges: &Adjacency, noise: Noise) -> Tensor<2> {
        let activation = match index + 1 == self.depth() {
            true => Activation::NONE,
            false => Activation::RELU.with_dropout(self.dropout, noise),
        };
        self.layers[index].forward(x, edges, activation)
    }

    fn norm(&self) -> Norm {
        Norm::None
    }

    /// Where edges have weights, the softmax heeds them.
    fn edge_inputs(&self) -> EdgeInputs {
        EdgeInputs { weights: true, feature: None }
    }
}

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config = args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/gatv2.toml"))?;
        let trainer = args.trainer(&config)?;
        let job = trainer.job(config)?;
        let (config, task) = (job.config(), NodeTask::for_job(&job)?);
        let (options, depth) = (&config.model, config.layers());
        anyhow::ensure!(
            options.hidden.is_multiple_of(options.heads),
            "`model.hidden` must be a multiple of `model.heads`"
        );
        let Some(features) = job.dataset().features() else {
            anyhow::bail!("this example needs features");
        };

        let device = config.train.device.open()?.autodiff();
        let init = &mut Init::new(config.seed, &device);
        let layers = (0..depth).map(|index| {
            let inputs = if index == 0 { features.width() } else { options.hidden };
            match index + 1 == depth {
                true => Attention::new(inputs, job.outputs(), 1, init),
                false => Attention::new(inputs, options.hidden, options.heads, init),
            }
        });
        let model = Net { layers: layers.collect(), dropout: options.dropout };

        let loader = model.configure(job.loader_for(&device)?).build()?;
        let (_best_model, report) = trainer.fit(&job, task, model, loader)?;
        args.print(&report)
    })
}
