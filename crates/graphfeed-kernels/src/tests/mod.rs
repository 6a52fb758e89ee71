//! Every vector kernel, on every path that this processor can run, against a plain version.

mod bf16;
mod ops;
mod product;
mod sparse_input;

use std::mem::discriminant;

use ndarray::Array2;
use pulp::Arch;

use crate::{
    Matrix, View, adam,
    product::Sparse,
    simd::{FORCED, arch},
    value_at,
};

/// Below one vector of each path, whole vectors, overlapping last ones, and several runs of them.
const WIDTHS: [usize; 8] = [1, 5, 8, 13, 16, 41, 133, 230];

/// Runs `test` with the portable path forced, then AVX2 and AVX-512 where the processor has them.
fn on_every_path(test: impl Fn() + Sync) {
    let paths = cfg_select! {
        target_arch = "x86_64" => {
            [Some(Arch::Scalar), pulp::x86::V3::try_new().map(Arch::V3), pulp::x86::V4::try_new().map(Arch::V4)]
        }
        _ => { [Some(Arch::Scalar), Some(Arch::new())] }
    };
    for path in paths.into_iter().flatten() {
        let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| FORCED.set(Some(path)));
        pool.num_threads(2).build().unwrap().install(|| {
            assert_eq!(discriminant(&arch()), discriminant(&path));
            test();
        });
    }
}

fn uniform(key: u64, index: usize) -> f32 {
    (value_at(key, index as u64) >> 40) as f32 / (1 << 24) as f32
}

/// About this share of the values lie between -1 and 1, and the rest are 0.
pub(crate) fn sparse_matrix(key: u64, rows: usize, width: usize, share: f32) -> Matrix {
    let mut matrix = Matrix::zeros(rows, width);
    for (index, value) in matrix.values_mut().iter_mut().enumerate() {
        if uniform(!key, index) < share {
            *value = 2.0 * uniform(key, index) - 1.0;
        }
    }
    matrix
}

fn matrix(key: u64, rows: usize, width: usize) -> Matrix {
    sparse_matrix(key, rows, width, 1.0)
}

fn plain(matrix: &Matrix) -> Array2<f64> {
    matrix.as_array().mapv(f64::from)
}

#[track_caller]
fn assert_close(found: &Matrix, expected: &Array2<f64>) {
    assert_eq!(found.shape(), expected.shape());
    let bound = 2e-5 * expected.fold(1.0f64, |most, value| most.max(value.abs()));
    for ((place, found), expected) in plain(found).indexed_iter().zip(expected) {
        assert!(
            (found - expected).abs() <= bound,
            "{found}, not {expected}, at {place:?} with {:?}",
            arch()
        );
    }
}

/// Weighted edges in compressed rows, with repeats and empty rows.
struct Edges {
    offsets: Vec<u32>,
    columns: Vec<u32>,
    weights: Vec<f32>,
    /// Each entry's row.
    rows: Vec<usize>,
    shape: (usize, usize),
}

impl Edges {
    fn random(rows: usize, columns: usize, most_degree: u64) -> Self {
        let mut entries = Vec::new();
        for row in 1..rows {
            for _ in 0..value_at(1, row as u64) % most_degree {
                let column = value_at(2, entries.len() as u64) as usize % columns;
                entries.push(((row, column), uniform(3, entries.len())));
            }
        }
        entries.sort_by_key(|entry| entry.0);
        Self::of(&entries, (rows, columns))
    }

    fn of(entries: &[((usize, usize), f32)], shape: (usize, usize)) -> Self {
        let start = |row| entries.partition_point(|entry| entry.0.0 < row) as u32;
        Self {
            offsets: (0..=shape.0).map(start).collect(),
            columns: entries.iter().map(|entry| entry.0.1 as u32).collect(),
            weights: entries.iter().map(|entry| entry.1).collect(),
            rows: entries.iter().map(|entry| entry.0.0).collect(),
            shape,
        }
    }

    /// Each entry's row and column.
    fn places(&self) -> Vec<(usize, usize)> {
        self.rows.iter().zip(&self.columns).map(|(&row, &column)| (row, column as usize)).collect()
    }

    /// The transpose, and each of its entries' index here.
    fn transposed(&self) -> (Self, Vec<u32>) {
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_key(|&at| self.columns[at]);
        let entry = |&at: &usize| ((self.columns[at] as usize, self.rows[at]), self.weights[at]);
        let entries = Vec::from_iter(order.iter().map(entry));
        (
            Self::of(&entries, (self.shape.1, self.shape.0)),
            order.iter().map(|&at| at as u32).collect(),
        )
    }

    fn sparse(&self) -> Sparse<'_> {
        let values = Some(View::new(&self.weights, self.weights.len(), 1, 1));
        Sparse { offsets: &self.offsets, columns: &self.columns, values, row_scales: None }
    }

    fn dense(&self, weight: impl Fn(usize) -> f32) -> Array2<f64> {
        let mut dense = Array2::zeros(self.shape);
        for (entry, place) in self.places().into_iter().enumerate() {
            dense[place] += f64::from(weight(entry));
        }
        dense
    }
}

/// Against the algorithm as Kingma and Ba state it.
#[test]
fn adam_steps() {
    on_every_path(|| {
        let len = 40_003;
        let mut found = [matrix(0, 1, len), Matrix::zeros(1, len), Matrix::zeros(1, len)];
        let [mut weights, mut means, mut squares] = found.each_ref().map(plain);
        for time in 1..4 {
            let gradient = matrix(time as u64, 1, len);
            let old = std::mem::replace(&mut found[0], gradient.clone());
            let [w, m, s] = found.each_mut().map(Matrix::values_mut);
            adam::Step { rate: 0.1, penalty: 0.25, time }.update(old.values(), w, m, s);

            let gradient = plain(&gradient) + &weights * 0.25;
            means = means * 0.9 + &gradient * 0.1;
            squares = squares * 0.999 + gradient.pow2() * 0.001;
            let [first, second] = [0.9f64, 0.999].map(|beta| 1.0 - beta.powi(time as i32));
            weights -= &(&means / first / ((&squares / second).sqrt() + 1e-8) * 0.1);
        }
        found
            .iter()
            .zip([weights, means, squares])
            .for_each(|(found, plain)| assert_close(found, &plain));
    });
}

#[test]
fn streamed_rows_are_copies_at_any_alignment() {
    for width in WIDTHS {
        let (x, mut out) = (matrix(0, 9, width), vec![0.0; 1 + 9 * width]);
        crate::memory::stream_rows(x.values().chunks(width), &mut out[1..]);
        assert_eq!(&out[1..], x.values());
    }
}
