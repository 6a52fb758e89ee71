//! Tells the files that `predict` writes from data, so that a model never learns from its own answers.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use super::{extension, folder::FEATURES, says};
use crate::text::peek_text;

/// Enough for a header and a row, however many classes they have.
const START_BYTES: u64 = 32 << 20;

/// How much a file looks like the output of `predict`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    /// It has a header that only `predict` writes.
    Sure,
    /// It has the name or headings of predictions, which data may have too.
    Doubtful,
}

pub(super) fn likeness(file: &Path) -> Option<Likeness> {
    if says(file, FEATURES) {
        return None;
    }
    let answers = ["pred", "preds", "predicted", "predictions", "probabilities", "probs", "scores"];
    let is_named_so = says(file, &answers)
        || (says(file, &["class", "classes"]) && !says(file, &["label", "labels"]));
    let text = match &*extension(file) {
        "csv" => peek_text(file),
        other => return (other == "npy" && is_named_so).then_some(Likeness::Doubtful),
    };
    let mut lines = BufReader::new(text.ok()?.take(START_BYTES)).lines().map_while(Result::ok);
    let [header, row] = [(); 2].map(|()| lines.next().unwrap_or_default());
    // A spreadsheet may have saved it again.
    let [header, row] = [&header, &row].map(|line| {
        Vec::from_iter(line.split([',', ';', '\t']).map(|cell| cell.trim_matches('"')))
    });
    let is_share = |cell: &&str| cell.parse().is_ok_and(|value: f64| (0.0..=1.0).contains(&value));
    let is_like = match header[..] {
        ["id", "prediction"] | ["source", "target", "known" | "rank", "score", "probability"] => {
            return Some(Likeness::Sure);
        }
        ["id", "e0", ..] => (0..).zip(&header[1..]).all(|(at, cell)| *cell == format!("e{at}")),
        ["id", _, _, ..] => is_named_so && row.iter().rev().take(2).all(is_share),
        _ => false,
    };
    is_like.then_some(Likeness::Doubtful)
}
