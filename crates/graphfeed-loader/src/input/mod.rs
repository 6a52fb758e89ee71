//! Where a loader's input comes from, so that evaluation can read the same.

mod isolated;
pub(crate) mod record;
mod staged;

use std::sync::Arc;

use graphfeed_graph::{Dataset, Features, INPUT_FEATURE};
use graphfeed_sample::Norm;
use staged::Staged;

use crate::{Error, LoaderBuilder, Result};

/// For each node type, its rows, if it has any.
type Tables = Vec<Option<Arc<dyn Features>>>;

/// What a loader feeds a model: its features, from a table or from stages, and its norm.
/// [`Loader::input_source`](crate::Loader::input_source) gives one. Cloning is cheap.
///
/// The default stands for a data set's own features, and is refused once a loader of that data has
/// handed out others.
#[derive(Clone, Default)]
pub struct InputSource(Option<Arc<Source>>);

struct Source {
    feature: String,
    norm: Option<Norm>,
    staged: Option<Staged>,
    is_own: bool,
}

impl InputSource {
    /// A data set's own features, whatever its loaders have handed out.
    pub fn dataset_features() -> Self {
        let feature = INPUT_FEATURE.into();
        Self(Some(Arc::new(Source { feature, norm: None, staged: None, is_own: true })))
    }

    /// The loader's norm, unless a stage of the user's weights the edges.
    pub fn norm(&self) -> Option<Norm> {
        self.0.as_ref()?.norm
    }

    /// Whether the rows are the data set's own. For stages, that is judged by the first batch.
    pub fn is_dataset_input(&self) -> bool {
        self.0.as_ref().is_none_or(|source| source.is_own)
    }

    /// For each node type of `dataset`, its rows, if it has any.
    ///
    /// Stages are asked once for every node, and their rows are kept: in a scratch file, if they are
    /// many. It is an error if a node's row depends on the rest of its batch.
    pub fn tables(&self, dataset: &Dataset) -> Result<Vec<Option<Arc<dyn Features>>>> {
        match self.0.as_deref() {
            Some(Source { staged: Some(staged), feature, .. }) => staged.tables(dataset, feature),
            Some(Source { feature, .. }) => Ok(tables_of(dataset, feature)),
            None => check_unbypassed(dataset).map(|()| tables_of(dataset, INPUT_FEATURE)),
        }
    }

    /// Gives another loader this input and norm. Its stages then see that loader's edges and times.
    pub fn configure(&self, mut loader: LoaderBuilder) -> Result<LoaderBuilder> {
        let Some(Source { feature, norm, staged, .. }) = self.0.as_deref() else {
            check_unbypassed(&loader.dataset)?;
            return Ok(loader);
        };
        if norm.is_some() {
            loader = loader.norm(*norm);
        }
        Ok(match staged {
            Some(staged) => staged.install(loader, feature),
            None if feature == INPUT_FEATURE => loader,
            None => loader.feature(feature),
        })
    }
}

fn tables_of(dataset: &Dataset, feature: &str) -> Tables {
    dataset.graph().node_features(feature).map(Option::<&_>::cloned).collect()
}

fn check_unbypassed(dataset: &Dataset) -> Result<()> {
    match dataset.graph().node_sets().iter().any(|set| set.features().is_input_bypassed()) {
        true => Err(Error::InputBypassed),
        false => Ok(()),
    }
}
