//! Forgives letter case and hyphens in keys and choices, and suggests what a wrong word may mean.

use serde_path_to_error::Segment;
use toml::{Table, Value};

use super::Config;

/// Below this Jaro-Winkler similarity, a suggestion is more likely to mislead than to help.
const SIMILAR: f64 = 0.75;

/// What DGL, PyTorch Geometric and their examples call our keys and choices.
const FAMILIAR: [(&[&str], &str); 15] = [
    (&["lr"], "learning_rate"),
    (&["wd"], "weight_decay"),
    (&["num_epochs", "n_epochs", "max_epochs"], "epochs"),
    (&["num_neighbors", "fanout", "fan_out"], "fanouts"),
    (&["num_parts", "num_partitions"], "parts"),
    (&["num_steps"], "steps_per_epoch"),
    (&["num_workers"], "workers"),
    (&["prefetch_factor"], "prefetch"),
    (&["num_layers", "n_layers"], "layers"),
    (&["hidden_channels", "hidden_dim", "n_hidden"], "hidden"),
    (&["walk_length"], "length"),
    (&["walks_per_node", "num_walks"], "per_node"),
    (&["graphsage"], "sage"),
    (&["graphsaint"], "saint"),
    (&["cuda", "cuda:0", "vulkan", "mps"], "gpu"),
];

/// A word as the config's own keys and choices are written.
pub(super) fn usual(word: &str) -> String {
    word.trim().to_lowercase().replace('-', "_")
}

pub(super) fn parse(table: Table) -> Result<Config, String> {
    let mut root = Value::Table(table);
    loop {
        let error = match serde_path_to_error::deserialize(root.clone()) {
            Ok(config) => return Ok(config),
            Err(error) => error,
        };
        let (key, message) = (error.path().to_string(), error.inner().message());
        let Some(unknown) = Unknown::in_message(message) else {
            return Err(format!("`{key}`: {}", in_plain_words(message)));
        };
        let path: Vec<_> = error.path().iter().collect();
        if unknown.respell(&mut root, &path).is_none() {
            return Err(unknown.explain(&key));
        }
    }
}

/// serde names Rust's types.
fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 8] = [
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected u32", "expected a whole number, 0 or more"),
        ("expected i32", "expected a whole number"),
        ("expected f64", "expected a number"),
        ("expected a boolean", "expected true or false"),
        ("expected a sequence", "expected a list in square brackets"),
        ("invalid type: unit variant, expected string only", "expected a word"),
    ];
    match message.split_once("expected struct ") {
        Some((found, _)) => format!("{found}expected a table of keys"),
        None => WORDS.iter().fold(message.into(), |text, (rust, plain)| text.replace(rust, plain)),
    }
}

/// A key or a choice that is not among the allowed ones.
struct Unknown<'a> {
    is_key: bool,
    word: &'a str,
    allowed: Vec<&'a str>,
}

impl<'a> Unknown<'a> {
    /// serde's `unknown_field` and `unknown_variant` quote the word, then all that are allowed.
    fn in_message(message: &'a str) -> Option<Self> {
        let (kind, rest) = message.strip_prefix("unknown ")?.split_once(" `")?;
        let (word, allowed) = rest.rsplit_once("`, expected ")?;
        let allowed = allowed.split('`').skip(1).step_by(2).collect();
        Some(Self { is_key: kind == "field", word, allowed })
    }

    /// Writes the word the usual way, if that makes it an allowed one.
    fn respell(&self, root: &mut Value, path: &[&Segment]) -> Option<()> {
        let usual = usual(self.word);
        self.allowed.iter().find(|allowed| **allowed == usual)?;
        let steps = &path[..path.len().checked_sub(self.is_key.into())?];
        let place = steps.iter().try_fold(root, |value, step| match step {
            Segment::Seq { index } => value.get_mut(index),
            Segment::Map { key } => value.get_mut(key),
            _ => None,
        })?;
        match place {
            Value::Table(table) if self.is_key && !table.contains_key(&usual) => {
                let value = table.remove(self.word)?;
                table.insert(usual, value);
            }
            Value::String(word) if word == self.word => *word = usual,
            _ => return None,
        }
        Some(())
    }

    fn explain(&self, key: &str) -> String {
        let (word, allowed) = (usual(self.word), self.allowed.join(", "));
        let ours = FAMILIAR.iter().find(|(theirs, _)| theirs.contains(&&*word)).map(|pair| pair.1);
        let meant = ours.filter(|ours| self.allowed.contains(ours));
        let scored = self.allowed.iter().map(|&other| (strsim::jaro_winkler(&word, other), other));
        let nearest =
            scored.filter(|&(score, _)| score >= SIMILAR).max_by(|a, b| a.0.total_cmp(&b.0));
        let nearest = nearest.map(|(_, other)| other);
        let ask = |guess: Option<String>| {
            guess.map_or(String::new(), |guess| format!("; did you mean `{guess}`?"))
        };
        if !self.is_key {
            let hint = ask(meant.or(nearest).map(String::from));
            return format!("`{key}` is \"{}\", but must be one of: {allowed}{hint}", self.word);
        }
        let table = key.strip_suffix(self.word).unwrap_or("");
        if self.allowed.contains(&&*word) {
            return format!("`{table}{word}` is given twice, also as `{key}`");
        }
        let here = |name: &str| format!("{table}{name}");
        let elsewhere = || home_of(&word).or_else(|| home_of(ours?));
        let hint = ask(meant.map(here).or_else(elsewhere).or(nearest.map(here)));
        format!("unknown key `{key}` (allowed here: {allowed}){hint}")
    }
}

/// The full name of a key that is spelt right, but stands in the wrong table.
fn home_of(word: &str) -> Option<String> {
    let one = |key: &str, value: Value| Value::Table(Table::from_iter([(key.into(), value)]));
    let knows = |probe: Value| match probe.try_into::<Config>() {
        Ok(_) => true,
        Err(error) => Unknown::in_message(error.message()).is_none(),
    };
    let tables = Table::try_from(Config::default()).ok()?;
    let home = |(name, default): (String, Value)| match default {
        Value::Table(_) => knows(one(&name, one(word, 0.into()))).then(|| format!("{name}.{word}")),
        _ => (name == word).then_some(name),
    };
    tables.into_iter().find_map(home)
}
