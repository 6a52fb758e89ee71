//! Random graphs with awkward ids, in random dialects: the same graph comes back, or a question.

use proptest::{prelude::*, sample::select};
use serde_json::json;

use crate::{damage::seeded, samples::files, support::*};

const WORDS: &[&str] = &[
    "ann", "Bob", "Zoë", "id", "start", "user", "Total", "mean", "NA", "# tag", "#rust", "% of",
    "//cdn", "250", "250.0", "007", "-3", "Ng, A", "a;b", "a|b", "New York", "5\" disk", "\"q\"",
    "u17", "it's",
];
const HEADERS: &[Option<[&str; 2]>] = &[
    None,
    None,
    Some(["source", "target"]),
    Some(["V1", "V2"]),
    Some(["from_account", "to_account"]),
    Some(["gene a", "gene b"]),
];

fn graphs() -> impl Strategy<Value = Vec<[String; 2]>> {
    let numbers = (0..30u64).prop_map(|n| (n * n * n).to_string());
    let words = select(WORDS).prop_map(String::from);
    prop_oneof![
        1 => prop::collection::vec([numbers.clone(), numbers], 1..12),
        3 => prop::collection::vec([words.clone(), words], 1..12),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { max_global_rejects: 10_000, ..seeded(600) })]

    #[test]
    fn a_graph_comes_back_the_same_or_with_a_question(
        pairs in graphs(),
        separator in select(&[',', ';', '\t', '|', ' '][..]),
        line_end in select(&["\n", "\r\n", "\r", "\n\n"][..]),
        header in select(HEADERS),
        [quote_all, weights, comment, bom] in any::<[bool; 4]>(),
    ) {
        // Words must not be so rare as to pass for a header or a comment among whole numbers.
        let numbers = |end: usize| pairs.iter().filter(|pair| pair[end].parse::<f64>().is_ok()).count();
        let is_plain = pairs.as_flattened().iter().all(|id| id.parse::<u64>().is_ok());
        prop_assume!(is_plain || (0..2).all(|end| 4 * numbers(end) <= pairs.len()));
        // Two standard names are a header.
        let is_standard = |id: &String| ["id", "start", "user"].contains(&&**id);
        prop_assume!(header.is_some() || !pairs[0].iter().all(is_standard));
        let cell = |text: &str| match quote_all || text.contains([separator, '"']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.into(),
        };
        let row = |ends: [&str; 2], last: &str| {
            let cells = ends.into_iter().chain(weights.then_some(last));
            Vec::from_iter(cells.map(cell)).join(&separator.to_string()) + line_end
        };
        let mut text = String::from(if bom { "\u{feff}" } else { "" });
        text.extend(comment.then(|| format!("# written by a test{line_end}")));
        text.extend(header.map(|names| row(names, "weight")));
        text.extend(pairs.iter().map(|[u, v]| row([u, v], "0.5")));
        let mut expected = Vec::from_iter(pairs.iter().map(|[u, v]| format!("{u}>{v}")));
        expected.sort();

        let files = files([("e.csv", text.as_str())]);
        match try_files(&files, &json!({"path": "e.csv"})) {
            Ok(loaded) => prop_assert_eq!(&edges(&loaded.dataset), &expected, "{:?}", text),
            Err(error) => prop_assert!(error.to_string().contains("`--set "), "{text:?}: {error}"),
        }
        let keys = json!({
            "header": header.is_some(), "separator": separator, "source": 0, "target": 1,
            "skip_rows": usize::from(comment), "skip_last": 0, "comments": false,
        });
        let told = try_files(&files, &json!({"path": "e.csv", "edges": keys, "text_ids": true}));
        prop_assert_eq!(told.map(|loaded| edges(&loaded.dataset)).map_err(|e| e.to_string()), Ok(expected), "{:?}", text);
    }
}
