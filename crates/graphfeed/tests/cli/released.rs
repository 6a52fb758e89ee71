//! Stores, runs and batches that the released program wrote: see `fixtures/v1/README.md`.
//!
//! Only the saved columns, keys and arrays are compared, by name, so a release may add others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::BufReader,
    path::Path,
};

use npyz::NpyFile;
use serde_json::Value;
use zip::ZipArchive;

use crate::support::Desk;

/// For outputs and losses. AVX-512, AVX2 and the portable code differ by up to 2e-7 here.
const ROUNDING: f64 = 2e-5;
/// For scores, in which rounding may also swap two nearly tied links.
const SCORE_ROUNDING: f64 = 1e-3;

/// A working directory with a copy of the fixtures.
fn fixtures() -> Desk {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
        }
    }
    let desk = Desk::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"), &desk.path(""));
    desk
}

/// The names in `folder`, without extensions. The `count` notices a fixture that got lost.
fn names(desk: &Desk, folder: &str, count: usize) -> BTreeSet<String> {
    let paths = fs::read_dir(desk.path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let stems = paths.map(|path| path.file_stem().unwrap().to_str().unwrap().to_string());
    let names: BTreeSet<_> = stems.filter(|name| !name.starts_with('.')).collect();
    assert_eq!(names.len(), count, "{names:?}");
    names
}

fn read_json(desk: &Desk, file: &str) -> Value {
    serde_json::from_slice(&desk.read(file)).unwrap()
}

/// The arrays of an `.npz` file, each flat.
pub fn arrays(desk: &Desk, file: &str) -> BTreeMap<String, Vec<f64>> {
    let mut zip = ZipArchive::new(BufReader::new(File::open(desk.path(file)).unwrap())).unwrap();
    let count = zip.len();
    let array = |index| {
        let entry = zip.by_index(index).unwrap();
        let name = entry.name().unwrap().trim_end_matches(".npy").to_string();
        let npy = NpyFile::new(entry).unwrap();
        let values = match npy.dtype().descr().as_str() {
            "'<i8'" => npy.data::<i64>().unwrap().map(|value| value.unwrap() as f64).collect(),
            "'<f4'" => npy.data::<f32>().unwrap().map(|value| value.unwrap().into()).collect(),
            _ => npy.into_vec().unwrap(),
        };
        (name, values)
    };
    (0..count).map(array).collect()
}

fn is_close(found: f64, saved: f64, tolerance: f64) -> bool {
    found == saved || (found - saved).abs() <= tolerance
}

#[track_caller]
fn assert_same_table(desk: &Desk, found: &str, saved: &str) {
    let [rows, saved_rows] = [found, saved].map(|file| {
        let reader = csv::Reader::from_path(desk.path(file)).unwrap();
        Vec::<BTreeMap<String, String>>::from_iter(reader.into_deserialize().map(Result::unwrap))
    });
    assert!(!rows.is_empty() && rows.len() == saved_rows.len(), "{saved}: {} rows", rows.len());
    for (row, saved_row) in rows.iter().zip(&saved_rows) {
        for (column, then) in saved_row.iter().filter(|(column, _)| *column != "seconds") {
            let tolerance = if column.starts_with("val_") { SCORE_ROUNDING } else { ROUNDING };
            let agrees = row.get(column).is_some_and(|now| match (now.parse(), then.parse()) {
                (Ok(now), Ok(then)) => is_close(now, then, tolerance),
                _ => now == then,
            });
            assert!(agrees, "{saved}: `{column}` of {saved_row:?} is now that of {row:?}");
        }
    }
}

/// The run `name` predicts what the file `saved` holds.
#[track_caller]
fn assert_predicts(desk: &Desk, name: &str, saved: &str) {
    // Saved scores of links are also the list of pairs to ask for.
    let wanted = match desk.text(saved).starts_with("source,") {
        true => {
            let ends = |line: &str| Vec::from_iter(line.split(',').take(2)).join(",") + "\n";
            desk.write("pairs.csv", String::from_iter(desk.text(saved).lines().map(ends)));
            "--pairs pairs.csv"
        }
        false => "--probabilities",
    };
    desk.json(&format!("predict --run runs/{name}/run {wanted} --out {name}.csv"));
    assert_same_table(desk, &format!("{name}.csv"), saved);
}

#[test]
fn runs_predict_what_they_did() {
    let desk = fixtures();
    for name in names(&desk, "runs", 16) {
        assert_predicts(&desk, &name, &format!("runs/{name}/predictions.csv"));
    }
}

#[test]
fn runs_resume_as_they_did() {
    let desk = fixtures();
    for name in names(&desk, "runs", 16) {
        let (run, saved) = (format!("runs/{name}/run"), format!("runs/{name}/resumed"));
        let result = read_json(&desk, &format!("{saved}/result.json"));
        let printed =
            desk.json(&format!("train {run} --resume --set train.epochs={}", result["epochs"]));
        assert_same_table(&desk, &format!("{run}/metrics.csv"), &format!("{saved}/metrics.csv"));
        for found in [printed, read_json(&desk, &format!("{run}/result.json"))] {
            for (key, then) in result.as_object().unwrap() {
                let agrees = match (found[key].as_f64(), then.as_f64()) {
                    (Some(now), Some(then)) => is_close(now, then, SCORE_ROUNDING),
                    _ => found[key] == *then,
                };
                assert!(agrees, "{name}: `{key}` was {then}, and is now {}", found[key]);
            }
        }
        assert_predicts(&desk, &name, &format!("{saved}/predictions.csv"));
    }
}

#[test]
fn a_run_reads_tables_that_would_now_raise_a_question() {
    let desk = fixtures();
    // The released program took the first two columns, whatever stood beside them.
    let text = desk.text("inputs/named/edges.csv");
    let rows = String::from_iter(text.lines().skip(1).map(|row| format!("{row},7\n")));
    desk.write("inputs/named/edges.csv", format!("user,other,visits\n{rows}"));
    desk.fails("info inputs/named", "--set dataset.edges.source=user");
    assert_predicts(&desk, "tables", "runs/tables/predictions.csv");
    let epochs = &read_json(&desk, "runs/tables/resumed/result.json")["epochs"];
    desk.json(&format!("train runs/tables/run --resume --set train.epochs={epochs}"));
    assert_same_table(&desk, "runs/tables/run/metrics.csv", "runs/tables/resumed/metrics.csv");
}

#[test]
fn the_same_seed_draws_the_same_batches() {
    let desk = fixtures();
    for name in names(&desk, "samples", 14) {
        desk.json(&format!("sample samples/{name}.toml --batches 3 --out {name}"));
        let saved = arrays(&desk, &format!("samples/{name}.npz"));
        assert!(saved.keys().any(|key| key.starts_with("batch_00002/edge_index")), "{name}");
        for (key, then) in saved {
            let (batch, array) = key.split_once('/').unwrap();
            let now = arrays(&desk, &format!("{name}/{batch}.npz")).remove(array);
            let agrees = now.as_ref().is_some_and(|now| {
                now.len() == then.len()
                    && now.iter().zip(&then).all(|(&now, &then)| is_close(now, then, 1e-5))
            });
            assert!(agrees, "{name}: {key} was {then:?}, and is now {now:?}");
        }
    }
}

/// One batch that holds all of a store, with its rows read as the data set's.
struct WholeBatch(BTreeMap<String, Vec<f64>>);

impl WholeBatch {
    fn of(desk: &Desk, store: &str) -> Self {
        let sampler = match store {
            "timed-edges" => "sampler = {fanouts = [1], batch_size = 1000}\ntrain.task = 'link'",
            "timed-nodes" => "sampler = {fanouts = [-1], batch_size = 1000}",
            _ => "sampler.kind = 'cluster'\npartition.parts = 1",
        };
        let dataset = format!("path = 'stores/{store}', normalize = 'none', split = [1, 0, 0]");
        // The mean adds no loops, and with one layer no row is dropped.
        let model = "kind = 'sage', layers = 1";
        desk.write("job.toml", format!("dataset = {{{dataset}}}\nmodel = {{{model}}}\n{sampler}"));
        desk.json(&format!("sample job.toml --out {store}"));
        Self(arrays(desk, &format!("{store}/batch_00000.npz")))
    }

    /// `of` is what a type's name adds to the names of its arrays.
    fn node(&self, of: &str, row: f64) -> f64 {
        self.0[&format!("node_ids{of}")][row as usize]
    }

    /// The pairs of a `[2, E]` array.
    fn pairs(&self, array: &str, ends: [&str; 2]) -> Vec<Vec<f64>> {
        let (sources, destinations) = self.0[array].split_at(self.0[array].len() / 2);
        let pair = |(&u, &v)| vec![self.node(ends[0], u), self.node(ends[1], v)];
        sources.iter().zip(destinations).map(pair).collect()
    }

    /// Each node, followed by its row of `array`. One that was asked at two times comes once.
    fn rows(&self, nodes: &[f64], array: &str) -> Vec<Vec<f64>> {
        let rows = self.0[array].chunks(self.0[array].len() / nodes.len());
        let rows = nodes.iter().zip(rows).map(|(node, row)| [&[*node], row].concat());
        let mut rows = sorted(rows);
        rows.dedup();
        rows
    }
}

fn sorted(rows: impl IntoIterator<Item = Vec<f64>>) -> Vec<Vec<f64>> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|one, other| one.partial_cmp(other).unwrap());
    rows
}

#[track_caller]
fn assert_same_rows(found: impl IntoIterator<Item = Vec<f64>>, known: &Value, what: &str) {
    assert_eq!(
        sorted(found),
        serde_json::from_value::<Vec<Vec<f64>>>(known.clone()).unwrap(),
        "{what}"
    );
}

/// No command shows the edges' weights or the held-out nodes. The run on each store pins them.
#[test]
fn stores_hold_what_was_imported() {
    let desk = fixtures();
    for name in names(&desk, "stores", 7) {
        let known = read_json(&desk, &format!("stores/{name}.json"));
        let members = |key: &str| known[key].as_object().into_iter().flatten();

        let info = desk.json(&format!("info stores/{name} --verify"));
        members("info").for_each(|(key, value)| assert_eq!(info[key], *value, "{name}: {key}"));

        // A walk starts at every node, in order.
        desk.json(&format!("walk stores/{name} --set walk.length=1 --out {name}.txt"));
        let walks = desk.text(&format!("{name}.txt"));
        let ids = walks.lines().map(|walk| walk.split(' ').next().unwrap());
        assert_eq!(Value::from_iter(ids), known["ids"], "{name}");

        let batch = WholeBatch::of(&desk, &name);
        let what = |part: &str| format!("{name}: {part}");
        for (of, rows) in members("features") {
            let found = batch.rows(&batch.0[&format!("node_ids{of}")], &format!("x{of}"));
            assert_same_rows(found, rows, &what("features"));
        }
        for (relation, known) in members("relations") {
            let ends = [0, 1].map(|end| known["ends"][end].as_str().unwrap());
            let found = batch.pairs(&format!("edge_index_0{relation}"), ends);
            assert_same_rows(found, &known["edges"], &what("edges"));
        }
        for (of, rows) in members("labels") {
            let nodes = Vec::from_iter(batch.0["targets"].iter().map(|&row| batch.node(of, row)));
            assert_same_rows(batch.rows(&nodes, "y"), rows, &what("labels"));
        }
        let time = |row: f64| batch.0["query_time"][row as usize];
        if let Some(times) = known.get("times") {
            let found = batch.0["targets"].iter().map(|&row| vec![batch.node("", row), time(row)]);
            assert_same_rows(found, times, &what("times"));
        }
        if let Some(links) = known.get("links") {
            let pairs = batch
                .pairs("pairs", ["", ""])
                .into_iter()
                .zip(&batch.0["pairs"])
                .zip(&batch.0["y"]);
            let found = pairs.filter(|(_, label)| **label == 1.0);
            let found = found.map(|((pair, &source), _)| [pair, vec![time(source)]].concat());
            assert_same_rows(found, links, &what("links"));
        }
    }
}
