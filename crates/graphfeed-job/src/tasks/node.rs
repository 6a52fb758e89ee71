use super::TaskData;

pub(super) struct NodeClasses;

impl TaskData for NodeClasses {}
