//! Published graphs that the fast method was not tuned on.

use std::{env, path::PathBuf};

use graphfeed_datasets::{DatasetConfig, load};
use graphfeed_partition::{Method, partition};

use crate::by;

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn auto_cuts_at_most_3_percent_more_than_metis() {
    let data = PathBuf::from(env::var_os("GRAPHFEED_DATA").expect("GRAPHFEED_DATA is set"));
    let files = [
        "blogcatalog/edges.csv",
        "facebook-musae/facebook_edges.csv",
        "pubmed-npy",
        "metis/4elt.graph",
    ];
    for file in files {
        let path = Some(data.join(file));
        let config = DatasetConfig { path, undirected: Some(true), ..Default::default() };
        let loaded = load(&config, 0).unwrap();
        let graph = loaded.dataset.graph();
        for parts in [8, 64, graph.nodes().div_ceil(160)] {
            let cut = |method| partition(graph, &by(method, parts)).unwrap().edge_cut(graph);
            let (auto, metis) = (cut(Method::Auto), cut(Method::Metis));
            assert!(auto <= 1.03 * metis, "{file}, {parts} parts: {auto} against {metis}");
        }
    }
}
