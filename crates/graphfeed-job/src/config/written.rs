//! Tells the keys that the user gave from those that the data may decide.

use std::collections::BTreeSet;

use toml::{Table, Value};

use super::{Config, ModelKind, spelling};

#[derive(Clone, Debug, Default)]
pub(crate) struct Written {
    /// As `table.key`. They count even if they have their default value.
    keys: BTreeSet<String>,
    /// Whether `model.kind` was taken from a run that had it chosen.
    pub kind_is_chosen: bool,
}

/// Two configs with the same values are equal, however they came by them.
impl PartialEq for Written {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Written {
    pub fn add(&mut self, key: &str, value: &Value) {
        let key = spelling::usual(key);
        for (inner, value) in value.as_table().into_iter().flatten() {
            self.add(&format!("{key}.{inner}"), value);
        }
        self.keys.insert(key);
    }
}

fn value_in<'a>(tables: &'a Table, key: &str) -> Option<&'a Value> {
    let (table, key) = key.split_once('.')?;
    tables.get(table)?.get(key)
}

impl Config {
    /// Whether the data decides the model's settings. LightGCN has none that would suit it otherwise.
    pub(crate) fn is_open(&self) -> bool {
        self.written.kind_is_chosen
            || self.model.kind.is_none_or(|kind| kind == ModelKind::Lightgcn)
    }

    pub(crate) fn value_of(&self, key: &str) -> Option<Value> {
        value_in(&self.to_table().ok()?, key).cloned()
    }

    pub(crate) fn is_written(&self, key: &str) -> bool {
        self.written.keys.contains(key) || self.value_of(key) != Self::default().value_of(key)
    }

    /// Applies a `KEY=VALUE`, and says so, unless that key is written or the value contradicts another.
    pub(crate) fn offer(&mut self, setting: &str) -> bool {
        let is_free = setting.split_once('=').is_some_and(|(key, _)| !self.is_written(key));
        is_free && self.with(&[setting]).map(|changed| *self = changed).is_ok()
    }
}
