//! Arrays of every ordinary type and order.

use serde_json::json;

use crate::{
    samples::{adjacency, files, list, npy, npy_header, npy_in_order},
    support::*,
};

#[test]
fn any_type_order_and_shape_gives_the_same_data() {
    let types = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"];
    let dtypes = types.iter().flat_map(|code| ["<", ">"].map(|order| format!("{order}{code}")));
    let shapes = [([2, 3], [0., 1., 2., 1., 2., 2.]), ([3, 2], [0., 1., 1., 2., 2., 2.])];
    for dtype in dtypes {
        for ((shape, ids), column_major) in shapes.iter().flat_map(|s| [(s, false), (s, true)]) {
            let array = |shape: &[usize], of: &[f64]| npy_in_order(&dtype, shape, of, column_major);
            let files = files([
                ("edge_index.npy", array(shape, ids)),
                ("x.npy", array(&[3, 2], &[1., 2., 3., 4., 5., 6.])),
                ("y.npy", array(&[3], &[1., 0., 1.])),
                ("train_mask.npy", array(&[3], &[1., 0., 1.])),
                ("test_idx.npy", array(&[1], &[1.])),
            ]);
            let parts = json!({
                "edges": "edge_index.npy", "features": "x.npy", "labels": "y.npy",
                "train": "train_mask.npy", "test": "test_idx.npy",
            });
            for config in [json!({"path": "."}), parts] {
                let dataset = try_files(&files, &config).expect(&dtype).dataset;
                assert_eq!(edges(&dataset), ["0>1", "1>2", "2>2"], "{dtype} {shape:?}");
                assert_eq!(features(&dataset), [1., 2., 3., 4., 5., 6.]);
                assert_eq!(labels(&dataset), ["0:1", "1:0", "2:1"]);
                assert_eq!(splits(&dataset), [vec![0, 2], vec![], vec![1]]);
            }
        }
    }
}

#[test]
fn a_sparse_matrix_leads_from_row_to_column_in_each_format() {
    for (format, expected) in [("csr", "2>0"), ("csc", "0>2"), ("coo", "2>0")] {
        let mut matrix = adjacency("g.npz/", format);
        let values = matrix.iter_mut().find(|(name, _)| name.ends_with("data")).unwrap();
        values.1 = npy("<f8", &[8], &[1., 1., 1., 1., 0.5, 1., 1., 1.]);
        let found = edges(&try_files(&matrix, &json!({"path": "g.npz"})).unwrap().dataset);
        assert!(found.len() == 8 && found.contains(&format!("{expected}*0.5")), "{found:?}");
    }
}

#[test]
fn a_table_beside_the_arrays_is_named_as_unread() {
    let pairs = npy("<i8", &[2, 2], &[0., 1., 1., 0.]);
    let folder = files([("edge_index.npy", pairs), ("y.csv", b"0,a\n1,b\n".to_vec())]);
    assert_notes(&try_files(&folder, &json!({"path": "."})).unwrap(), &["not read: y.csv"]);
}

#[test]
fn bad_values_are_named_by_their_place() {
    let pairs = |ids: [f64; 4]| ("edge_index.npy", npy("<f8", &[2, 2], &ids));
    let good = || pairs([0., 1., 1., 0.]);
    let cases = [
        (vec![pairs([0., 1., 1.5, 0.])], "[1, 0] is 1.5"),
        (vec![pairs([0., -1., 1., 0.])], "[0, 1] is -1"),
        (vec![good(), ("x.npy", npy("<f4", &[2, 1], &[0., f64::NAN]))], "[1, 0] is NaN"),
        (vec![good(), ("x.npy", npy("<f4", &[1, 1], &[0.]))], "must be at least 0 and below 1"),
        (vec![good(), ("x.npy", npy_header("|O", &[2], false))], "Python objects"),
        (vec![good(), ("y.npy", npy("<f4", &[2], &[0., 0.5]))], "fraction"),
        (vec![good(), ("train_idx.npy", list(&[1.])), ("test_idx.npy", list(&[1.]))], "overlap"),
    ];
    for (arrays, cause) in cases {
        let error = try_files(&files(arrays), &json!({"path": "."})).unwrap_err();
        assert_says(&error.to_string(), &[cause]);
    }
}
