//! Graph formats that are not read, and would otherwise pass for a table of edges.

use std::{io::Read, path::Path};

use super::extension;
use crate::{Error, Result, text::peek_text};

/// Fails, with the format's name and a way to convert it, if `path` is in such a format.
pub(super) fn refuse(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    // A pipe can be read only once. Any fault is left to the table's reader.
    if path.is_file() {
        _ = peek_text(path).map(|text| text.take(4096).read_to_end(&mut start));
    }
    let Some((name, reader)) = identify(&extension(path), &String::from_utf8_lossy(&start)) else {
        return Ok(());
    };
    let advice = match reader {
        Some(reader) => format!(
            "convert it with networkx: `g = nx.{reader}; \
             nx.to_pandas_edgelist(g).to_csv(\"edges.csv\", index=False)`"
        ),
        None => "save the edges as a table, with a row of source and target for each".into(),
    };
    Err(Error::content(path, format!("this is {name}, which is not read as a graph; {advice}")))
}

/// The format's name, and networkx's call that reads it.
fn identify(extension: &str, start: &str) -> Option<(&'static str, Option<&'static str>)> {
    let start = start.trim_start();
    let is_xml = start.starts_with("<?xml");
    let has_tag = |tag: &str| start.starts_with(tag) || (is_xml && start.contains(tag));
    let mut words = start.split_whitespace();
    let is_gml = words.clone().take(2).eq(["graph", "["])
        || (words.next() == Some("Creator") && words.take(40).any(|word| word == "["));
    let is_json = match extension {
        "json" | "jsonl" | "ndjson" => start.starts_with(['{', '[']),
        _ => start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')),
    };
    Some(match () {
        _ if extension == "graphml" || has_tag("<graphml") => {
            ("GraphML", Some("read_graphml(FILE)"))
        }
        _ if extension == "gexf" || has_tag("<gexf") => ("GEXF", Some("read_gexf(FILE)")),
        _ if extension == "gml" || is_gml => ("GML", Some("read_gml(FILE)")),
        _ if is_json && start.contains("\"nodes\"") => {
            ("JSON", Some("node_link_graph(json.load(open(FILE)))"))
        }
        _ if is_json => ("JSON", None),
        _ if is_xml => ("XML", None),
        _ => return None,
    })
}
