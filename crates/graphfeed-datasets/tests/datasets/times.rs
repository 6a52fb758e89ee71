//! Times in several files and spellings.

use graphfeed_datasets::{Error, Loaded, parse_time};
use serde_json::{Value, json};

use crate::{
    samples::{files, list},
    support::*,
};

/// 2024-02-01 in a spreadsheet's days, and in seconds since 1970.
const SERIAL: &str = "45323";
const SECONDS: &str = "1706745600";

/// The time of an edge and of its nodes, given as these cells.
fn times(cells: [&str; 2], formats: [Value; 2]) -> Result<[f64; 2], String> {
    let ([edge, node], [of_edges, of_nodes]) = (cells, formats);
    let texts = [("e.csv", format!("u;v;t\n1;2;{edge}")), ("t.csv", format!("1;{node}\n2;{node}"))];
    let config = json!({
        "edges": {"path": "e.csv", "time": "t", "time_format": of_edges},
        "times": {"path": "t.csv", "time_format": of_nodes},
    });
    let loaded = try_files(&files(texts), &config).map_err(|error| error.to_string())?;
    let graph = loaded.dataset.graph();
    Ok([graph.relations()[0].times().unwrap()[0], graph.node_sets()[0].times().unwrap()[0]])
}

#[test]
fn numbers_beside_dates_are_refused_unless_they_can_be_seconds() {
    let plain = |cells| times(cells, Default::default());
    for number in [SERIAL, "45323,5", "2024", "20240201", "1706745600000"] {
        let error = plain(["2024-02-01", number]).unwrap_err();
        assert_says(&error, &["t.csv run", "e.csv run", "(dates", "`dataset.times.time_format`"]);
        let error = plain([number, "1950-02-01"]).unwrap_err();
        assert_says(&error, &["e.csv run", "t.csv run", "(dates", "`dataset.edges.time_format`"]);
    }
    assert_says(&plain([SECONDS, SERIAL]).unwrap_err(), &["t.csv", "serial dates"]);
    assert_eq!(plain(["2024-02-01", SECONDS]), Ok([1706745600.; 2]));
    assert_eq!(plain([SERIAL, "3"]), Ok([45323., 3.]));
}

#[test]
fn seconds_beside_finer_units_are_refused() {
    let plain = |cells: [&str; 2]| times(cells, Default::default());
    for finer in ["1600000000000", "1600000000000000", "1.6e18"] {
        assert_says(&plain([SECONDS, finer]).unwrap_err(), &["t.csv run", "e.csv run", "one unit"]);
        assert_says(&plain([finer, SECONDS]).unwrap_err(), &["e.csv run", "t.csv run", "one unit"]);
    }
    assert_eq!(plain(["1700000000000", "1600000000000"]), Ok([1.7e12, 1.6e12]));
    assert_eq!(plain(["1700000000000", "0"]), Ok([1.7e12, 0.]));
    let ticks = [("e.csv", "1,2,5\n2,1,200000000000\n"), ("t.csv", "1,0\n2,900000000\n")];
    let loaded = read(&ticks, json!({"edges": {"path": "e.csv", "time": 2}, "times": "t.csv"}));
    assert_eq!(edges(&loaded.dataset), ["1>2@5", "2>1@200000000000"]);
}

#[test]
fn a_single_time_is_read_as_a_column_is() {
    assert_eq!(parse_time(" 2024-02-01 ").unwrap(), 1706745600.);
    for text in ["-3", "2,5", "1e9", "20240201", "1.2.2024", "2024-02-01T10:00+02:00"] {
        let [in_column, _] = times([text; 2], Default::default()).unwrap();
        assert_eq!(parse_time(text).unwrap(), in_column, "{text}");
    }
    for text in ["", "nan", "inf", "1,000", "01/02/2024"] {
        assert_says(&parse_time(text).unwrap_err().to_string(), &["neither a number nor a date"]);
    }
}

#[test]
fn a_format_turns_numbers_into_dates() {
    let formats = || [json!("spreadsheet"), json!("%s")];
    assert_eq!(times([SERIAL, "0"], formats()), Ok([1706745600., 0.]));
    assert_eq!(
        times(["45323,4166666667", "2024-02-01"], formats()),
        Ok([1706781600., 1706745600.])
    );

    let files = files([("e.csv", "0,1,2024-02-01".into()), ("t.npy", list(&[25569., 45323.]))]);
    let config = |times| json!({"edges": {"path": "e.csv", "time": 2}, "times": times});
    assert_says(&try_files(&files, &config(json!("t.npy"))).unwrap_err().to_string(), &["t.npy"]);
    let config = config(json!({"path": "t.npy", "time_format": "spreadsheet"}));
    let dataset = try_files(&files, &config).unwrap().dataset;
    assert_eq!(dataset.graph().node_sets()[0].times().unwrap()[..], [0., 1706745600.]);
}

#[test]
fn serial_dates_and_dates_do_not_mix_in_a_column_or_among_edges() {
    let timed = |path| json!({"path": path, "time": 2});
    for [first, second] in [[SERIAL, "2024-02-01"], ["2024-02-01", SERIAL]] {
        let (a, b) = (format!("1,2,{first}\n"), format!("2,3,{second}\n"));
        let texts = [("a.csv", &*a), ("b.csv", &*b), ("both.csv", &*format!("{a}{b}"))];
        let error = refusal(&texts, json!({"edges": [timed("a.csv"), timed("b.csv")]}));
        assert_says(&error, &["a.csv", "b.csv", "serial dates"]);
        let mut config = json!({"edges": timed("both.csv")});
        assert_says(&refusal(&texts, config.clone()), &["line 2", "mix dates", "serial dates"]);
        config["edges"]["time_format"] = "spreadsheet".into();
        assert_eq!(edges(&read(&texts, config).dataset), ["1>2@1706745600", "2>3@1706745600"]);
    }
}

#[test]
fn a_doubtful_date_names_the_key_of_its_own_file() {
    let cells = ["2024-02-01", "01/02/2024"];
    assert_says(
        &times(cells, Default::default()).unwrap_err(),
        &["--set 'dataset.times.time_format=%d/%m/%Y %H:%M'"],
    );
    assert_eq!(times(cells, [Value::Null, json!("%d/%m/%Y")]), Ok([1706745600.; 2]));
}

/// A ring of 40 nodes, whose edges and nodes have times that count up from the two `starts`.
fn counting(starts: [i64; 2], steps: [i64; 2], format: Value) -> Result<Loaded, Error> {
    let time = |of: usize, row: i64| starts[of] + steps[of] * (row % 20);
    let edges = (0..40).map(|row| format!("{row},{},{}\n", (row + 1) % 40, time(0, row)));
    let nodes = (0..40).map(|row| format!("{row},{}\n", time(1, row)));
    let texts = [("e.csv", String::from_iter(edges)), ("t.csv", String::from_iter(nodes))];
    let edges = json!({"path": "e.csv", "time": 2, "time_format": format});
    try_files(&files(texts), &json!({"edges": edges, "times": "t.csv"}))
}

/// March 2024 as a year, a serial date, a day, a moment, and in counts since 1970.
const MARCH: [i64; 8] = [
    2024,
    45_352,
    20_240_301,
    20_240_301_120_000,
    1_709_251_200,
    1_709_251_200_000,
    1_709_251_200_000_000,
    1_709_251_200_000_000_000,
];

#[test]
fn any_two_units_are_refused_with_both_ranges() {
    for starts in MARCH.iter().flat_map(|&one| MARCH.map(|other| [one, other])) {
        let outcome = counting(starts, [1, 1], Value::Null);
        if starts[0] == starts[1] {
            outcome.unwrap();
            continue;
        }
        let [edges, nodes] =
            starts.map(|start| format!("{} to {}", start as f64, (start + 19) as f64));
        let ranges = [&*format!("e.csv run from {edges}"), &format!("t.csv run from {nodes}")];
        assert_says(&outcome.unwrap_err().to_string(), &ranges);
    }
    counting([240_301, 20_240_301], [1, 1], Value::Null).unwrap_err();
    // Days since the start, and since 1970.
    for start in [1, 19_783] {
        let error = counting([start, 1_709_251_200], [1, 60], Value::Null).unwrap_err();
        assert_says(&error.to_string(), &["plain numbers", "seconds since 1970"]);
    }
}

#[test]
fn the_format_that_a_refusal_suggests_reads_the_days() {
    let starts = [20_240_301, 1_709_251_200];
    let error = counting(starts, [1, 60], Value::Null).unwrap_err().to_string();
    assert_says(&error, &["`dataset.edges.time_format`", "%Y%m%d"]);
    let loaded = counting(starts, [1, 60], json!("%Y%m%d")).unwrap();
    assert_eq!(edges(&loaded.dataset)[0], "0>1@1709251200");
    counting(starts, [1, 60], json!("%s")).unwrap();
}

#[test]
fn nodes_may_all_lie_before_or_after_the_edges() {
    const YEAR: i64 = 31_557_600;
    for (starts, steps) in [
        ([1_709_251_200, 1_100_000_000], [60, 60]),
        ([1_709_251_200, 4_102_444_800], [60, 0]),
        ([1_709_251_200, 0], [60, 0]),
        ([1_709_251_200, -1], [60, 0]),
        // Dates of birth, from 1950 on.
        ([1_709_251_200, -20 * YEAR], [60, 2 * YEAR]),
        ([1_709_251_200_000, -20_000 * YEAR], [60, 2000 * YEAR]),
        ([20_240_301, 19_800_101], [1, 1]),
        ([1, 1_000_000], [1, 1]),
        ([1, 1_000_000_000], [1, 0]),
        ([2000, 1], [5, 1]),
        ([30_000, 1], [5, 1]),
    ] {
        counting(starts, steps, Value::Null).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn relations_are_compared_in_two_files_and_in_one() {
    let rows = |kind: &str, start: i64| {
        String::from_iter((0..40).map(|row| format!("{row},{},{},{kind}\n", row + 1, start + row)))
    };
    let (a, b) = (rows("buys", 1_709_251_200), rows("views", 1_709_251_200_000));
    let texts = [("a.csv", &*a), ("b.csv", &*b), ("both.csv", &*format!("{a}{b}"))];
    let timed = |path| json!({"path": path, "source": 0, "target": 1, "time": 2});
    let error = refusal(&texts, json!({"edges": [timed("a.csv"), timed("b.csv")]}));
    assert_says(&error, &["a.csv run from 1709251200 to", "b.csv run from 1709251200000 to"]);
    let mut config = json!({"edges": timed("both.csv")});
    config["edges"]["type"] = 3.into();
    assert_says(&refusal(&texts, config), &["`buys` run from 1709251200 to", "`views` run"]);
}
