use graphfeed_graph::{Dataset, Labels};

use super::TaskData;
use crate::Config;

pub(super) struct NodeClasses;

impl TaskData for NodeClasses {
    fn outputs(&self, _: &Config, dataset: &Dataset) -> usize {
        dataset.labels().map_or(0, Labels::classes)
    }
}
