//! Times in several files and spellings.

use graphfeed_datasets::parse_time;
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
        assert_says(&error, &["t.csv: its", "e.csv are dates", "`dataset.times.time_format`"]);
        let error = plain([number, "1950-02-01"]).unwrap_err();
        assert_says(&error, &["e.csv: its", "t.csv are dates", "`dataset.edges.time_format`"]);
    }
    assert_says(&plain([SECONDS, SERIAL]).unwrap_err(), &["t.csv", "serial dates"]);
    assert_eq!(plain(["2024-02-01", SECONDS]), Ok([1706745600.; 2]));
    assert_eq!(plain([SERIAL, "3"]), Ok([45323., 3.]));
}

#[test]
fn seconds_beside_finer_units_are_refused() {
    let plain = |cells: [&str; 2]| times(cells, Default::default());
    for finer in ["1600000000000", "1600000000000000", "1.6e18"] {
        assert_says(
            &plain([SECONDS, finer]).unwrap_err(),
            &["t.csv: its", "e.csv end", "one unit"],
        );
        assert_says(
            &plain([finer, SECONDS]).unwrap_err(),
            &["e.csv: its", "t.csv end", "one unit"],
        );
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
    assert_says(&times(cells, Default::default()).unwrap_err(), &["`dataset.times.time_format`"]);
    assert_eq!(times(cells, [Value::Null, json!("%d/%m/%Y")]), Ok([1706745600.; 2]));
}
