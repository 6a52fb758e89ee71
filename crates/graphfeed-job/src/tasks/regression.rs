use super::TaskData;
use crate::{Config, Result, config::ClassWeights, ensure, tasks::node::NodeClasses};

pub(super) struct NodeNumbers;

impl TaskData for NodeNumbers {
    fn predicts_numbers(&self) -> bool {
        true
    }

    fn check(&self, config: &Config) -> Result<()> {
        ensure!(
            config.train.class_weights == ClassWeights::None,
            "`train.class_weights` does not suit regression, which has no classes"
        );
        NodeClasses.check(config)
    }
}
