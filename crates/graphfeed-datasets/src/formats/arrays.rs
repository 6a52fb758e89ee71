//! A folder of NumPy arrays under PyTorch Geometric's names.

use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, INPUT_FEATURE, Labels, NodeId, Splits, Table};
use ndarray::ArrayView2;

use crate::{
    DatasetConfig, Error, Result,
    npy::{Archive, Array, EdgeArray},
};

pub(crate) fn read(folder: &Path, config: &DatasetConfig) -> Result<Dataset> {
    folder.metadata().map_err(Error::io(folder))?;
    let find = |name: &str| {
        let [npy, npz] = ["npy", "npz"].map(|end| folder.join(name).with_extension(end));
        if npy.exists() {
            return Array::open(&npy).map(Some);
        }
        npz.exists().then(|| Archive::open(&npz)?.array(name)).transpose()
    };
    let need = |name| find(name)?.ok_or_else(|| Error::content(folder, format!("no {name}.npy")));
    let (edge_index, x) = (need("edge_index")?, need("x")?);
    let [nodes, width] = x.shape[..] else { return Err(x.wrong_shape("[nodes, features]")) };
    let (graph, values) = rayon::join(
        || {
            let edges = Edges::new(EdgeArray::new(edge_index.clone())?);
            GraphBuilder::plain(nodes, edges.undirected(config.undirected == Some(true)))
        },
        || x.values::<f32>(),
    );
    let table = Table::unscanned(values?.into(), width).map_err(|error| x.blame(error))?;
    let graph = graph.map_err(|error| edge_index.blame(error))?;
    let mut dataset =
        Dataset::new(graph.node_feature(GraphBuilder::PLAIN_NODES, INPUT_FEATURE, table)?.build());
    if let Some(y) = find("y")? {
        let labels = match y.shape[..] {
            [rows, classes] if classes > 1 => Labels::multi(
                ArrayView2::from_shape((rows, classes), &y.values::<f64>()?)
                    .map_err(|cause| y.error(cause))?,
            ),
            _ => Labels::single(y.vector::<i64>()?),
        };
        dataset = labels.and_then(|labels| dataset.with_labels(labels)).map_err(|e| y.blame(e))?;
    }
    let [train, val, test] = ["train_idx", "val_idx", "test_idx"]
        .map(|name| find(name)?.map_or(Ok(Vec::new()), |array| array.vector::<NodeId>()));
    let splits = Splits { train: train?.into(), val: val?.into(), test: test?.into() };
    dataset.with_splits(splits).map_err(Error::in_file(folder))
}
