use super::TaskData;
use crate::{
    Config, Result,
    config::{ClassWeights, ModelKind},
    ensure,
    tasks::node::NodeClasses,
};

pub(super) struct NodeNumbers;

impl TaskData for NodeNumbers {
    fn predicts_numbers(&self) -> bool {
        true
    }

    /// Cluster-GCN's layer norm takes from a row the size that a number often depends on.
    fn default_model(&self, _: ModelKind) -> ModelKind {
        ModelKind::Sage
    }

    fn check(&self, config: &Config) -> Result<()> {
        ensure!(
            config.train.class_weights == ClassWeights::None,
            "`train.class_weights` does not suit regression, which has no classes"
        );
        NodeClasses.check(config)
    }
}
