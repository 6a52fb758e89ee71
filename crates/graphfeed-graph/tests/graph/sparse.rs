use std::sync::Arc;

use graphfeed_graph::{
    Dataset, Edges, Features, GraphBuilder, NodeId, Normalize, Normalizer, SparseTable, Splits,
    Table,
    disk::{self, Budget, LayerRows, Places},
    random,
    store::{self, Precision, Store},
};
use graphfeed_kernels::Matrix;
use ndarray::Array2;
use rand::RngExt;

use crate::assert_fails;

const ROWS: usize = 200;
const WIDTH: usize = 150;

/// Column 3 is a year, which only one row lacks.
fn dense(seed: u64, share: f64) -> Arc<dyn Features> {
    let mut rng = random::stream(seed, "test", &[]);
    let values = Array2::from_shape_fn((ROWS, WIDTH), |place| match place {
        (199, 3) => 0.0,
        (_, 3) => rng.random_range(2020.0..2021.0),
        _ if rng.random_bool(share) => rng.random_range(-3.0..3.0f32),
        _ => 0.0,
    });
    Arc::new(Table::from_array(values).unwrap())
}

fn sparse(dense: &dyn Features) -> Arc<dyn Features> {
    Arc::new(SparseTable::compressing(dense).unwrap().unwrap())
}

fn bits(features: &dyn Features) -> Vec<u32> {
    let mut values = vec![f32::NAN; features.rows() * features.width()];
    features.gather(&Vec::from_iter(0..features.rows() as u32), &mut values).unwrap();
    values.into_iter().map(f32::to_bits).collect()
}

#[test]
fn only_mostly_zeros_are_compressed() {
    for (share, is_sparse) in [(0.0, true), (0.04, true), (0.08, false), (0.9, false)] {
        let table = SparseTable::compressing(&*dense(0, share)).unwrap();
        assert_eq!(table.is_some(), is_sparse, "{share}");
        table.inspect(|table| assert_eq!(bits(table), bits(&*dense(0, share))));
    }
}

#[test]
fn a_masks_negative_zeros_are_zeros() {
    let masked = Array2::from_shape_fn((ROWS, WIDTH), |(row, column)| -f32::from(row == column));
    let table = SparseTable::compressing(&Table::from_array(masked).unwrap()).unwrap();
    assert_eq!(table.unwrap().entries(), WIDTH);
}

#[test]
fn the_same_data_replaces_a_store_that_holds_it_dense() {
    let folder = tempfile::tempdir().unwrap();
    let write = |x: Arc<dyn Features>| {
        let graph = GraphBuilder::plain(ROWS, Edges::from_pairs([(0, 1)])).unwrap().build();
        let dataset = Dataset::new(graph).with_features(x).unwrap();
        store::write(&dataset, folder.path(), Precision::F16, Default::default())
    };
    write(dense(0, 0.02)).unwrap();
    assert_fails(write(sparse(&*dense(1, 0.02))), "other data");
    write(sparse(&*dense(0, 0.02))).unwrap();
    assert!(
        Store::open(folder.path()).unwrap().dataset().features().unwrap().as_sparse().is_some()
    );
}

/// A run of version 1 has a hash of its rescaled rows, so these must keep their bits.
#[test]
fn rescaled_rows_stay_sparse_and_equal_the_dense_ones() {
    let (train, wanted) = (Vec::from_iter((0..150).map(NodeId)), [199, 7, 7, 0, 42]);
    for seed in 0..5 {
        let raw = [dense(seed, 0.02), sparse(&*dense(seed, 0.02))];
        let fits: [&dyn Fn(&dyn Features) -> _; 3] = [
            &|x| Normalize::Row.fit(x, &train),
            &|x| Normalize::Standardize.fit(x, &train),
            &|x| Normalizer::for_table(x, &train),
        ];
        for fit in fits {
            let [expected, found] = raw.clone().map(|x| fit(&*x).unwrap().apply(x).unwrap());
            assert_eq!(bits(&*found), bits(&*expected));
            let [expected, found] =
                [expected, found].map(|x| Matrix::gather(&*x, &wanted).unwrap());
            assert!(found.sparse().is_some() && found.held_bytes() < expected.held_bytes() / 4);
            for (found, expected) in found.values().iter().zip(expected.values()) {
                assert!((found - expected).abs() <= 1e-6 * expected.abs().max(1.0));
            }
        }
    }
}

#[test]
fn stores_subgraphs_and_budgets_keep_them_sparse() {
    let raw = sparse(&*dense(0, 0.02));
    let train = Vec::from_iter((0..ROWS as u32).step_by(2).map(NodeId));
    let x = Normalize::Standardize.fit(&*raw, &train).unwrap().apply(raw).unwrap();
    let graph = GraphBuilder::plain(ROWS, Edges::from_pairs([(0, 1)])).unwrap().build();
    let splits = Splits { train: train.into(), ..Splits::default() };
    let dataset =
        Dataset::new(graph).with_features(x.clone()).unwrap().with_splits(splits).unwrap();
    let folder = tempfile::tempdir().unwrap();
    store::write(&dataset, folder.path(), Precision::F16, Default::default()).unwrap();
    let store = Store::open(folder.path()).unwrap();
    assert_eq!(store.dataset().features().unwrap().as_sparse(), x.as_sparse());
    assert!(store.bytes() < ROWS * WIDTH / 2);

    let budgeted = disk::within(store.dataset(), 1000).unwrap().training_subgraph().unwrap();
    let order = Vec::from_iter((0..ROWS as u32 / 2).rev().map(NodeId));
    let budgeted = disk::in_order(&budgeted, &order).unwrap();
    let kept = budgeted.features().unwrap();
    assert!(kept.as_sparse().is_some() && kept.paging().unwrap().budget.0 == Some(1000));
    assert!(bits(&**kept).chunks(WIDTH).eq(bits(&*x).chunks(WIDTH).step_by(2)));
}

#[test]
fn entries_that_do_not_fit_are_refused() {
    let table = |offsets: &[u64], columns: &[u32], value: f32| {
        let values = vec![value; columns.len()];
        SparseTable::new(offsets.to_vec().into(), columns.to_vec().into(), values.into(), 5)
    };
    assert_fails(table(&[0, 3], &[1, 2], 1.0), "offsets that rise");
    assert_fails(table(&[0, 2, 1, 2], &[1, 2], 1.0), "offsets that rise");
    assert_fails(table(&[], &[], 1.0), "offsets that rise");
    assert_fails(table(&[0, 2], &[1, 5], 1.0), "a column in row 0 is 5");
    assert_fails(table(&[0, 2], &[2, 2], 1.0), "do not ascend");
    assert_fails(table(&[0, 0, 1], &[2], f32::NAN), "row 1, column 2 is NaN");
    let summed = SparseTable::from_rows(3, [vec![(2, 1.0), (0, 4.0), (2, 0.5)]]).unwrap();
    assert!(summed.row(0).eq([(0, 4.0), (2, 1.5)]));
}

#[test]
fn a_layers_rows_are_the_same_from_memory_and_from_strips() {
    let nodes = Vec::from_iter((0..ROWS as u32).map(|node| NodeId(node * 7 % 211)));
    let all = Matrix::gather(&*dense(0, 1.0), &Vec::from_iter(0..ROWS as u32)).unwrap();
    for (budget, is_in_memory) in [(None, true), (Some(400_000), false), (Some(1), false)] {
        let places = Places::new(&nodes, 211);
        let mut rows = LayerRows::to_sum(places.clone(), WIDTH, Budget(budget)).unwrap();
        [0..3, 3..ROWS].into_iter().for_each(|run| rows.append(all.view().slice(run)).unwrap());
        assert_fails(rows.append(all.view().slice(0..1)), "not up to [0, 150]");
        assert_eq!(rows.view().is_some(), is_in_memory);
        let mut found = Matrix::stale(2, WIDTH);
        rows.read(&[nodes[150], nodes[2]], found.values_mut(), WIDTH).unwrap();
        assert_eq!(found.values(), [all.view().row(150), all.view().row(2)].concat());
        assert_fails(rows.read(&[NodeId(204)], found.values_mut(), WIDTH), "never written");
    }
}
