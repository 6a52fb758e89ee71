//! Where a loader's input comes from, so that evaluation can read the same.

mod isolated;
pub(crate) mod record;
mod staged;

use std::sync::Arc;

use graphfeed_graph::{Dataset, Features, INPUT_FEATURE};
use graphfeed_kernels::BufferPool;
use graphfeed_sample::Norm;
use staged::{Staged, has_same_rows};

use crate::{
    EdgeInputs, Error, Input, InputKind, Loader, LoaderBuilder, Result,
    batch::gather::tables_of,
    stages::{
        engine::Engine,
        evaluation::EvaluatedStages,
        standard::{GATHER, NORMALIZE},
    },
};

const RANDOM: &str = "it is random, or changed after `collate`. Mark an augmentation `training_only()`, and put a stage that evaluation needs after `gather`";
const AGGREGATED: &str =
    "it is already aggregated. Have them give `Input::Rows`, and do not precompute";

/// What a loader feeds a model: its features, from a table or from stages, and its norm.
/// [`Loader::input_source`] gives one. Cloning is cheap.
///
/// The default stands for a data set's own features, and is refused once a loader of that data has
/// handed out others.
#[derive(Clone, Default)]
pub struct InputSource {
    /// Only the default names none.
    feature: Option<String>,
    norm: Option<Norm>,
    edges: EdgeInputs,
    staged: Option<Arc<Staged>>,
    has_other_rows: bool,
}

impl InputSource {
    /// A data set's own features, whatever its loaders have handed out.
    pub fn dataset_features() -> Self {
        Self { feature: Some(INPUT_FEATURE.into()), ..Self::default() }
    }

    /// The loader's norm, unless a stage of the user's weights the edges.
    pub fn norm(&self) -> Option<Norm> {
        self.norm
    }

    /// What the loader's batches have of their edges.
    pub fn edge_inputs(&self) -> EdgeInputs {
        self.edges.clone()
    }

    /// Whether the rows are the data set's own. For stages, that is judged by the first batch.
    pub fn is_dataset_input(&self) -> bool {
        !self.has_other_rows
    }

    /// Fails if this is the default, and by now a loader of `dataset` has handed out other features.
    pub fn check(&self, dataset: &Dataset) -> Result<()> {
        let mut sets = dataset.graph().node_sets().iter();
        match self.feature.is_none() && sets.any(|set| set.features().is_input_bypassed()) {
            true => Err(Error::InputBypassed),
            false => Ok(()),
        }
    }

    /// For each node type of `dataset`, its rows, if it has any.
    ///
    /// Stages are asked once for every node, and their rows are kept: in a scratch file, if they are
    /// many. It is an error if a node's row depends on the rest of its batch.
    pub fn tables(&self, dataset: &Dataset) -> Result<Vec<Option<Arc<dyn Features>>>> {
        self.check(dataset)?;
        let feature = self.feature.as_deref().unwrap_or(INPUT_FEATURE);
        match &self.staged {
            Some(staged) => staged.tables(dataset, feature),
            None => Ok(tables_of(dataset.graph(), feature)),
        }
    }

    /// Gives another loader this input and norm. Its stages then see that loader's edges and times.
    pub fn configure(&self, mut loader: LoaderBuilder) -> Result<LoaderBuilder> {
        self.check(&loader.dataset)?;
        if self.norm.is_some() {
            loader = loader.norm(self.norm);
        }
        let loader = loader.edge_inputs(self.edge_inputs());
        Ok(match (&self.staged, self.feature.as_deref().unwrap_or(INPUT_FEATURE)) {
            (Some(staged), feature) => staged.install(loader, feature),
            (None, INPUT_FEATURE) => loader,
            (None, feature) => loader.feature(feature),
        })
    }
}

impl Loader {
    /// Where the batches' features come from, for evaluation to read the same.
    ///
    /// If stages of your own have a part in the input, they are tried on the first batch. It is an
    /// error if they give it another input each time.
    pub fn input_source(&self) -> Result<InputSource> {
        let (dataset, options) = (self.dataset(), &self.input.options);
        let stages = EvaluatedStages::of(self.topology());
        let mut source = InputSource {
            feature: Some(options.feature.clone()),
            norm: stages.has_standard(NORMALIZE).then_some(options.norm.unwrap_or_default()),
            edges: options.edges.clone(),
            staged: None,
            has_other_rows: options.feature != INPUT_FEATURE,
        };
        let names = stages.touching_input();
        if names.is_empty() {
            return Ok(source);
        }
        let first = |topology| {
            Engine::new(dataset, topology, self.engine.seed, BufferPool::new()).first_batch()
        };
        let (handed_out, sample) = (first(stages.whole()?)?, first(stages.reseeded()?)?);
        let refuse = |reason| Err(Error::InputNotRepeatable { stages: names, reason });
        if !has_same_rows(&handed_out.input, &sample.input) {
            return refuse(RANDOM);
        }
        match (stages.input_stages(), &sample.input) {
            (Some(_), Input::Aggregated(_)) => return refuse(AGGREGATED),
            (Some(own), Input::Rows(_)) => {
                let kind =
                    if stages.has_standard(GATHER) { options.input } else { InputKind::None };
                source.has_other_rows = !record::has_rows_of(dataset, &sample, usize::MAX);
                source.staged = Some(Arc::new(Staged::new(own, kind, dataset, sample)));
            }
            _ => {}
        }
        Ok(source)
    }
}
