use std::{fs, path::Path, sync::Arc};

use graphfeed_graph::{
    Dataset, Edges, Features, GraphBuilder, NodeId, Normalizer, Partition, Splits, Table, random,
    store::{self, Precision, Store},
};
use graphfeed_loader::{InputKind, LayerwiseLoader, Loader, LoaderBuilder, disk};
use graphfeed_sample::{ClusterSampler, Matrix, NeighborSampler, Norm};
use ndarray::Array2;
use rand::RngExt;

use crate::support::*;

const NODES: usize = 600;

/// Has hubs, loops, repeated edges and nodes without in-edges.
fn stored(folder: &Path, width: usize, precision: Precision) -> Dataset {
    let mut rng = random::stream(width as u64, "test", &[]);
    let mut node = |power| (rng.random::<f64>().powi(power) * (NODES - 9) as f64) as u32;
    let edges = Edges::from_pairs((0..5000).map(|_| (node(3), node(1))).collect::<Vec<_>>());
    let features = Array2::from_shape_simple_fn((NODES, width), || rng.random_range(-1.0..1.0));
    let graph = GraphBuilder::plain(NODES, edges).unwrap().features(features).unwrap().build();
    let splits = Splits::from_indices((0..600).step_by(2), [1], [3]).unwrap();
    let dataset = Dataset::new(graph).with_splits(splits).unwrap();
    store::write(&dataset, folder, precision, Default::default()).unwrap();
    Store::read(folder).unwrap().dataset().clone()
}

fn neighbors(dataset: &Dataset) -> LoaderBuilder {
    Loader::builder(dataset, NeighborSampler::new([4, 3])).batch_size(30)
}

fn rows(features: &dyn Features, rows: &[u32]) -> Matrix {
    Matrix::gather(features, rows).unwrap()
}

#[test]
fn any_rows_come_as_from_memory_whatever_the_cache_holds() {
    let mut rng = random::stream(0, "test", &[]);
    for precision in [Precision::F32, Precision::F16, Precision::Bf16] {
        for (width, budget) in [(1, 0), (3, 16_000), (37, 60_000), (1500, 1 << 20), (20, 1 << 30)] {
            let folder = tempfile::tempdir().unwrap();
            let mapped = stored(folder.path(), width, precision);
            let on_disk = disk::within(&mapped, budget).unwrap();
            let [expected, found] = [&mapped, &on_disk].map(|data| &**data.features().unwrap());
            for count in [0, 1, 7, 100, 1300, 100, 1300, 7] {
                let wanted: Vec<_> = (0..count).map(|_| rng.random_range(0..600)).collect();
                assert_eq!(rows(found, &wanted), rows(expected, &wanted), "{precision:?} {width}");
            }
            assert!(Matrix::gather(found, &[600]).is_err());
        }
    }
}

#[test]
fn each_type_of_a_graph_in_memory_or_in_a_store_can_go_on_disk() {
    let integers = Table::new(vec![1i64, -2, (1 << 40) + 1], 1).unwrap();
    let graph = || -> graphfeed_graph::Result<_> {
        let builder = GraphBuilder::new().nodes("user", 3)?.nodes("tag", 1)?.nodes("item", 2)?;
        let builder = builder.node_feature("user", "x", integers)?;
        let builder = builder.node_feature("item", "x", Table::new(vec![0.5f32; 8], 4)?)?;
        Ok(builder.edges("item", "of", "user", Edges::from_pairs([(0, 1), (1, 2)]))?.build())
    };
    let (in_memory, folder) = (Dataset::new(graph().unwrap()), tempfile::tempdir().unwrap());
    store::write(&in_memory, folder.path(), Precision::F32, Default::default()).unwrap();
    let batches = |dataset: &Dataset| all(neighbors(dataset).build().unwrap().take(3));
    for source in [&in_memory, Store::read(folder.path()).unwrap().dataset()] {
        assert_eq!(batches(&disk::within(source, 1 << 20).unwrap()), batches(&in_memory));
    }
}

#[test]
fn batches_are_bit_for_bit_those_from_memory() {
    for (width, norm) in
        [(3, Norm::Mean), (21, Norm::Symmetric), (64, Norm::Diagonal { lambda: 1.0 })]
    {
        let folder = tempfile::tempdir().unwrap();
        let mapped = stored(folder.path(), width, Precision::F32);
        let on_disk = disk::within(&mapped, NODES * width).unwrap();
        let variants = |dataset: &Dataset| {
            let normalized = dataset.clone().normalized(&Normalizer::Row).unwrap();
            [normalized.training_subgraph().unwrap(), normalized, dataset.clone()]
        };
        for (mapped, on_disk) in variants(&mapped).iter().zip(&variants(&on_disk)) {
            let parts = (0..mapped.target_nodes() as i64).map(|node| node * 7 % 10);
            let partition = Partition::from_assignment(parts).unwrap();
            let by_part = disk::in_order(on_disk, partition.order()).unwrap();
            let sampler = Arc::new(ClusterSampler::new(mapped.graph(), partition).unwrap());
            let clusters = |data| Loader::builder(data, sampler.clone()).batch_size(3).prune_for(2);
            for input in [InputKind::Rows, InputKind::Aggregated, InputKind::Precomputed] {
                let batches = |builder: LoaderBuilder| {
                    all(builder.norm(norm).input(input).build().unwrap().take(6))
                };
                assert_eq!(batches(neighbors(on_disk)), batches(neighbors(mapped)), "{input:?}");
                assert_eq!(batches(clusters(&by_part)), batches(clusters(mapped)), "{input:?}");
            }
        }
    }
}

#[test]
fn a_sweep_gives_the_plain_mean_and_spills_what_does_not_fit() {
    let folder = tempfile::tempdir().unwrap();
    let dataset = disk::within(&stored(folder.path(), 19, Precision::F32), 12_000).unwrap();
    let (features, csr) =
        (dataset.features().unwrap(), dataset.graph().plain().unwrap().incoming());
    let sweep = LayerwiseLoader::new(dataset.graph(), Norm::Mean).unwrap();
    let aggregates = sweep.aggregate_all(features.clone()).unwrap();
    assert!(aggregates.paging().is_some());
    for node in 0..NODES as u32 {
        let sources = rows(&**features, NodeId::rows(csr.neighbors(NodeId(node))));
        let mean = sources.as_array().mean_axis(ndarray::Axis(0)).unwrap_or(vec![0.0; 19].into());
        let error = mean - rows(&*aggregates, &[node]).as_array();
        assert!(error.iter().all(|error| error.abs() < 1e-5), "node {node}");
    }

    let (mut writer, row) = (sweep.writer(dataset.target(), 19).unwrap(), rows(&**features, &[4]));
    writer.push(&[NodeId(9)], row.view()).unwrap();
    assert_fails(writer.push(&[NodeId(1), NodeId(2)], row.view()), "shape [1, 19], not [2, 19]");
    let written = writer.finish().unwrap();
    assert_eq!(rows(&*written, &[9]), row);
    assert!(Matrix::gather(&*written, &[8]).is_err());
    assert_fails(disk::in_order(&dataset, &[NodeId(0); NODES]), "each of 600 nodes once");
}

#[test]
fn the_cache_learns_the_hottest_rows_and_keeps_them_through_a_scan() {
    let folder = tempfile::tempdir().unwrap();
    // Room for about 60 rows.
    let dataset = disk::within(&stored(folder.path(), 250, Precision::F32), 384_000).unwrap();
    let features = &**dataset.features().unwrap();
    let misses = |wanted: &[u32]| {
        let before = features.paging().unwrap().misses;
        rows(features, wanted);
        features.paging().unwrap().misses - before
    };
    let (every, hot) = (Vec::from_iter(0..600), Vec::from_iter(550..600));
    assert_eq!(misses(&every), 600);
    (0..30).for_each(|_| _ = misses(&hot));
    assert!((535..=550).contains(&misses(&every)));
    assert_eq!(misses(&hot), 0);
}

#[test]
fn the_loader_reads_async_within_its_share_and_counts_hits() {
    let folder = tempfile::tempdir().unwrap();
    let mapped = stored(folder.path(), 100, Precision::F32);
    let mut loader = neighbors(&disk::within(&mapped, 300_000).unwrap()).build().unwrap();
    assert!(loader.topology().to_string().contains("async gather("));
    let nodes: usize = all(loader.take(20)).iter().map(|batch| batch.sampled.nodes).sum();
    let (cache, depth) = (loader.statistics().cache.unwrap(), loader.statistics().window_depth);
    assert!(cache.hits + cache.misses >= nodes as u64 && (0.2..0.9).contains(&cache.hit_share));
    assert_eq!(depth, 1);
    assert!(neighbors(&mapped).build().unwrap().statistics().cache.is_none());
}

#[test]
fn a_file_cut_short_during_a_run_is_an_error_that_names_the_step_and_the_file() {
    without_stalling(async {
        for mode in Mode::all().filter(|mode| mode.async_stage) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(store::FILE_NAME);
            let dataset = disk::within(&stored(folder.path(), 50, Precision::F32), 30_000).unwrap();
            let mut loader = neighbors(&dataset).workers(mode.workers).build().unwrap();
            assert!(mode.read(loader.epoch(0), 5).await.iter().all(Result::is_ok));

            let mut permissions = path.metadata().unwrap().permissions();
            #[expect(clippy::permissions_set_readonly_false, reason = "the file is this test's")]
            permissions.set_readonly(false);
            fs::set_permissions(&path, permissions).unwrap();
            fs::File::options().write(true).open(&path).unwrap().set_len(0).unwrap();

            let found = mode.read(loader.epoch(3), 99).await;
            assert_eq!(found.len(), 10);
            for (step, batch) in found.into_iter().enumerate() {
                let place = format!("step {step} of epoch 3 failed in stage `gather`");
                assert_fails(
                    batch,
                    &format!("{place}: {}: the file was cut short", path.display()),
                );
            }
        }
    });
}

#[test]
fn an_epochs_short_last_batch_does_not_deepen_the_window() {
    let folder = tempfile::tempdir().unwrap();
    let dataset = disk::within(&stored(folder.path(), 100, Precision::F32), 300_000).unwrap();
    let mut loader = neighbors(&dataset).batch_size(299).build().unwrap();
    assert_eq!(all(loader.epoch(0))[1].targets.len(), 1);
    assert_eq!(loader.statistics().window_depth, 1);
}
