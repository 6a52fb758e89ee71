use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::table::check_rows;
use crate::{Error, Features, NodeId, Paging, Result, Storage};

/// The name of the node feature that models take as input.
pub const INPUT_FEATURE: &str = "x";
/// The name of the integer edge feature that holds the ids which the user's files give edges.
pub const EDGE_ID_FEATURE: &str = "edge_id";

/// Some rows of other features, renumbered from 0.
#[derive(Debug)]
struct Selected {
    all: Arc<dyn Features>,
    rows: Storage<NodeId>,
}

impl Features for Selected {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn width(&self) -> usize {
        self.all.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        let selected = &*self.rows;
        check_rows(rows, selected.len())?;
        let rows: Vec<_> = rows.iter().map(|&row| selected[row as usize].0).collect();
        self.all.gather(&rows, out)
    }

    fn paging(&self) -> Option<Paging> {
        Some(Paging { order: None, ..self.all.paging()? })
    }
}

/// The named features of a node type or relation, in the order they were added.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    named: Vec<(String, Arc<dyn Features>)>,
    /// Shared by all copies and subgraphs that have the same input feature.
    is_bypassed: Arc<AtomicBool>,
}

impl Columns {
    /// The feature of this name, if there is one.
    pub fn find(&self, name: &str) -> Option<&Arc<dyn Features>> {
        self.iter().find_map(|(known, feature)| (known == name).then_some(feature))
    }

    /// The feature of this name, or an error that lists the names.
    pub fn get(&self, name: &str) -> Result<&Arc<dyn Features>> {
        self.find(name)
            .ok_or_else(|| Error::unknown("feature", name, self.iter().map(|(name, _)| name)))
    }

    /// Each name with its feature.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<dyn Features>)> {
        self.named.iter().map(|(name, feature)| (name.as_str(), feature))
    }

    /// Whether a loader has handed out other rows for these nodes than those of [`INPUT_FEATURE`].
    /// A model may have been trained on them, so inference must be told which rows to read.
    pub fn is_input_bypassed(&self) -> bool {
        self.is_bypassed.load(Relaxed)
    }

    /// Records that a loader [has done so](Self::is_input_bypassed).
    pub fn mark_input_bypassed(&self) {
        self.is_bypassed.store(true, Relaxed);
    }

    pub(crate) fn insert(&mut self, name: &str, feature: Arc<dyn Features>) -> Result<()> {
        if self.find(name).is_some() {
            return Err(Error::RepeatedName { kind: "feature", name: name.into() });
        }
        self.replace(name, feature);
        Ok(())
    }

    pub(crate) fn replace(&mut self, name: &str, feature: Arc<dyn Features>) {
        if name == INPUT_FEATURE {
            self.is_bypassed = Arc::default();
        }
        match self.named.iter_mut().find(|(known, _)| known == name) {
            Some(column) => column.1 = feature,
            None => self.named.push((name.into(), feature)),
        }
    }

    pub(crate) fn selected(&self, rows: &Storage<NodeId>) -> Self {
        let select = |(name, all): (&str, &Arc<dyn Features>)| -> (String, Arc<dyn Features>) {
            match all.as_sparse() {
                Some(sparse) => (name.into(), Arc::new(sparse.selected(rows))),
                None => (name.into(), Arc::new(Selected { all: all.clone(), rows: rows.clone() })),
            }
        };
        Self { named: self.iter().map(select).collect(), is_bypassed: self.is_bypassed.clone() }
    }
}
