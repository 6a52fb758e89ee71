//! Tells the files that `predict` writes from data, so that a model never learns from its own answers.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use super::{extension, says};
use crate::text::open_text;

/// Enough for a header and a row, however many classes they have.
const START_BYTES: u64 = 32 << 20;

/// Whether a file has one of `predict`'s headers.
///
/// An array, or a table with a column for each class, has no such mark. Its name decides.
pub(super) fn is_prediction(file: &Path) -> bool {
    let answers = ["pred", "preds", "predicted", "predictions", "probabilities", "probs", "scores"];
    let is_named_so = says(file, &answers)
        || (says(file, &["class", "classes"]) && !says(file, &["label", "labels"]));
    let text = match &*extension(file) {
        "csv" => open_text(file),
        other => return other == "npy" && is_named_so,
    };
    let Ok(text) = text else { return false };
    let mut lines = BufReader::new(text.take(START_BYTES)).lines().map_while(Result::ok);
    let [header, row] = [(); 2].map(|()| lines.next().unwrap_or_default());
    // A spreadsheet may have saved it again.
    let [header, row] = [&header, &row].map(|line| {
        Vec::from_iter(line.split([',', ';', '\t']).map(|cell| cell.trim_matches('"')))
    });
    let is_share = |cell: &&str| cell.parse().is_ok_and(|value: f64| (0.0..=1.0).contains(&value));
    match header[..] {
        ["id", "prediction"] | ["source", "target", "known" | "rank", "score", "probability"] => {
            true
        }
        ["id", "e0", ..] => (0..).zip(&header[1..]).all(|(at, cell)| *cell == format!("e{at}")),
        ["id", _, _, ..] => is_named_so && row.iter().rev().take(2).all(is_share),
        _ => false,
    }
}
