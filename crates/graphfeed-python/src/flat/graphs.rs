//! A data set of many small graphs, and the batches that join some of them.

use std::sync::Arc;

use pyo3::prelude::*;

use super::{
    draw::{Contents, Draw},
    packed::{Collection, ColumnInput},
};
use crate::{arrays::foreign::Foreign, error::Result};

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct Graphs(Arc<Collection>);

#[pymethods]
impl Graphs {
    #[new]
    fn new(
        graphs: usize,
        counts: Vec<Foreign<i64>>,
        columns: Vec<ColumnInput>,
        followed: Vec<usize>,
    ) -> Result<Self> {
        Ok(Self(Collection::new(graphs, &counts, columns, followed)?.into()))
    }

    fn draw(&self, graphs: Foreign<i64>) -> Result<Draw> {
        Ok(Draw(Contents::Whole(self.0.clone(), graphs.all_ids(self.0.graphs, "graph")?)))
    }
}
