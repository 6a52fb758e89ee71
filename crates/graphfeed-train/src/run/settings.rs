//! The keys that a run's weights depend on.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::{
    Config, Error, Result,
    config::{DatasetConfig, Schedule},
    scores::usual_name,
};

/// Keys that do not change the weights after a given step. The data, the held-out links and the
/// partition are compared by their content instead, so their files may move; the checkpoint has the
/// number of ranks.
const FREE: &[(&str, &[&str])] = &[
    ("partition", &["file"]),
    ("links", &["val", "test"]),
    ("loader", &["rank", "world_size", "workers", "prefetch", "memory_mib"]),
    ("train", &["epochs", "patience", "checkpoint_seconds", "device", "resident_features", "out"]),
];

/// Which keys of `[dataset]` count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DataKeys {
    /// All but the paths. Predictions trust them, as nothing shows what the data should be.
    All,
    /// Those that split and scale. A resumed run compares the data itself, which may now be a store.
    Preparing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Settings(Table);

impl Settings {
    pub fn of(config: &Config, keys: DataKeys) -> Result<Self> {
        let mut config = config.resolved();
        config.dataset.paths_mut().into_iter().for_each(|path| *path = "a file".into());
        if keys == DataKeys::Preparing {
            let DatasetConfig { split, split_seed, normalize, .. } = config.dataset;
            config.dataset = DatasetConfig { split, split_seed, normalize, ..Default::default() };
        }
        config.train.metric = config.train.metric.as_deref().map(usual_name);
        let mut tables = config.to_table()?;
        for &(table, keys) in FREE {
            let table = tables.get_mut(table).and_then(Value::as_table_mut);
            table.into_iter().for_each(|table| table.retain(|key, _| !keys.contains(&key)));
        }
        // A schedule spreads over all the epochs, so their number enters each step.
        if config.train.schedule != Schedule::Constant {
            let epochs = Value::Integer(config.train.epochs as i64);
            tables["train"].as_table_mut().map(|train| train.insert("epochs".into(), epochs));
        }
        Ok(Self(tables))
    }

    /// Says which key `now` has another value for, if any.
    pub fn first_change(&self, now: &Config, keys: DataKeys) -> Result<Option<String>> {
        // Read as a config again, they get the defaults of keys that are newer than the run.
        let unreadable = |cause| Error::Invalid(format!("the run's settings: {cause}"));
        let then = Self::of(&self.0.clone().try_into().map_err(unreadable)?, keys)?;
        Ok(first_change("", Some(&then.0.into()), Some(&Self::of(now, keys)?.0.into())))
    }
}

fn first_change(key: &str, then: Option<&Value>, now: Option<&Value>) -> Option<String> {
    match (then, now) {
        _ if then == now => None,
        (Some(Value::Table(then)), Some(Value::Table(now))) => {
            then.keys().chain(now.keys()).find_map(|name| {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                first_change(&key, then.get(name), now.get(name))
            })
        }
        _ => {
            let [then, now] =
                [then, now].map(|value| value.map_or("unset".into(), Value::to_string));
            Some(format!("`{key}` was {then}, and is now {now}"))
        }
    }
}
