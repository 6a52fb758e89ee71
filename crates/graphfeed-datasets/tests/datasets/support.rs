//! Data sets in plain terms, under the users' ids.

use std::collections::BTreeMap;

use graphfeed_datasets::{DatasetConfig, Loaded, Result, load};
use graphfeed_graph::{Dataset, LabelValues, Names, NodeId};
use serde_json::Value;

use crate::samples::{self, Files};

pub fn try_files(files: &Files, config: &Value) -> Result<Loaded> {
    let folder = tempfile::tempdir().unwrap();
    load(&samples::write(folder.path(), files, config), 0)
}

/// As [`try_files`], after `task` has said what the labels are.
pub fn try_for(task: fn(&mut DatasetConfig), files: &Files, config: &Value) -> Result<Loaded> {
    let folder = tempfile::tempdir().unwrap();
    let mut config = samples::write(folder.path(), files, config);
    task(&mut config);
    load(&config, 0)
}

pub fn read(texts: &[(&str, &str)], config: Value) -> Loaded {
    try_files(&samples::files(texts.iter().copied()), &config).unwrap()
}

pub fn refusal(texts: &[(&str, &str)], config: Value) -> String {
    try_files(&samples::files(texts.iter().copied()), &config).unwrap_err().to_string()
}

/// `config` with the keys of one of the options, counted from 0, that a `question` offers.
#[track_caller]
pub fn answered(mut config: Value, question: &str, choice: usize) -> Value {
    let mut options = question.split('`').filter(|part| part.starts_with("--set "));
    let option = options.nth(choice).unwrap_or_else(|| panic!("no option {choice} in {question}"));
    for setting in option.split("--set ").skip(1) {
        let (key, value) = setting.trim().trim_matches('\'').split_once('=').unwrap();
        let mut slot = &mut config;
        for word in key.split('.').skip(1) {
            if slot.is_string() {
                *slot = serde_json::json!({"path": slot});
            }
            slot = match word.parse::<usize>() {
                Ok(index) => &mut slot[index],
                Err(_) => &mut slot[word],
            };
        }
        *slot = serde_json::from_str(value).unwrap_or_else(|_| value.into());
    }
    config
}

/// Reads files that must raise a question about `key`, with one of the options that it offers.
#[track_caller]
pub fn asked(texts: &[(&str, &str)], config: Value, key: &str, choice: usize) -> Loaded {
    let question = refusal(texts, config.clone());
    assert_says(&question, &[&format!(".{key}="), "The first rows are:\n"]);
    read(texts, answered(config, &question, choice))
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

#[track_caller]
pub fn assert_notes(loaded: &Loaded, parts: &[&str]) {
    assert_says(&loaded.notes.join("\n"), parts);
}

/// Each edge as `source>target`, with `*weight` and `@time` if it has them; sorted.
pub fn edges(dataset: &Dataset) -> Vec<String> {
    let (graph, mut all) = (dataset.graph(), Vec::new());
    for relation in graph.relations() {
        let [from, to] = [relation.source(), relation.destination()].map(|of| graph.node_set(of));
        let rows = relation.incoming().iter();
        let pairs = rows.flat_map(|(v, sources)| sources.iter().map(move |&u| (u, v)));
        for (at, (u, v)) in pairs.enumerate() {
            let weight = relation.weights().map_or(String::new(), |all| format!("*{}", all[at]));
            let time = relation.times().map_or(String::new(), |all| format!("@{}", all[at]));
            all.push(format!("{}>{}{weight}{time}", from.name_of(u), to.name_of(v)));
        }
    }
    all.sort();
    all
}

/// All input features, row after row.
pub fn features(dataset: &Dataset) -> Vec<f32> {
    let Some(table) = dataset.features() else { return Vec::new() };
    let mut values = vec![f32::NAN; table.rows() * table.width()];
    table.gather(&Vec::from_iter(0..table.rows() as u32), &mut values).unwrap();
    values
}

fn classes_of(dataset: &Dataset, node: usize) -> Vec<String> {
    let Some(labels) = dataset.labels() else { return Vec::new() };
    let has = |&class: &usize| match labels.values() {
        LabelValues::Single(classes) => classes[node] as usize == class,
        LabelValues::Multi { flags, .. } => flags[node * labels.classes() + class] == 1,
    };
    let name = |class| Names::or_row(labels.class_names(), class).to_string();
    (0..labels.classes()).filter(has).map(name).collect()
}

/// A regression's targets, row after row. As text, NaN equals itself.
pub fn numbers(dataset: &Dataset) -> Vec<String> {
    let numbers = dataset.labels().and_then(|labels| labels.numbers());
    numbers.iter().flat_map(|numbers| numbers.values()).map(f64::to_string).collect()
}

/// Each node or graph as `id:class+class`.
pub fn labels(dataset: &Dataset) -> Vec<String> {
    let nodes = dataset.examples();
    let spell = |node| {
        format!("{}:{}", nodes.name_of(NodeId(node as u32)), classes_of(dataset, node).join("+"))
    };
    (0..nodes.count()).map(spell).collect()
}

pub fn class_sizes(dataset: &Dataset) -> BTreeMap<String, usize> {
    let mut sizes = BTreeMap::new();
    for class in (0..dataset.example_count()).flat_map(|node| classes_of(dataset, node)) {
        *sizes.entry(class).or_default() += 1;
    }
    sizes
}

pub fn splits(dataset: &Dataset) -> [Vec<u32>; 3] {
    dataset.splits().named().map(|(_, nodes)| NodeId::rows(nodes).into())
}

/// Everything that a model sees, for comparing two readings.
pub fn contents(dataset: &Dataset) -> impl PartialEq + std::fmt::Debug + use<> {
    let bounds = dataset.collection().map(|graphs| graphs.bounds().to_vec());
    (edges(dataset), features(dataset), labels(dataset), numbers(dataset), splits(dataset), bounds)
}
