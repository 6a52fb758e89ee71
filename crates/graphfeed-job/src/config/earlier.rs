//! What a config takes over from a run that exists.

use std::{fs, path::Path};

use graphfeed_graph::Normalize;

use super::{Config, TaskKind};
use crate::defaults;

/// The config's name in a run's folder.
pub const RUN_CONFIG: &str = "config.toml";
/// The file that marks a folder as a run.
pub const RUN_DESCRIPTION: &str = "run.json";
/// The file with each epoch's loss and score.
pub const RUN_METRICS: &str = "metrics.csv";

impl Config {
    /// Takes from `run` each key that decides the split, the scaling or the score, or that may have
    /// been chosen from the data, unless it is set.
    pub fn continuing(mut self, run: &Self) -> Self {
        // Version 1 chose nothing, and its stopping stays as it was.
        let (is_open, is_version_1) =
            (self.is_open(), run.dataset.first_release && !run.train.row_updates);
        self.written.kind_is_chosen = is_open && !is_version_1;
        let chosen = if is_open { defaults::CHOSEN_KEYS } else { &[] };
        for key in chosen.iter().chain(&["model.degrees", "train.row_updates"]) {
            run.value_of(key).map(|value| self.offer(&format!("{key}={value}")));
            self.written.add(key, &true.into());
        }
        if let Some(patience) = run.train.patience.filter(|_| self.written.kind_is_chosen) {
            self.train.patience.get_or_insert(patience);
        }
        let (dataset, then) = (&mut self.dataset, &run.dataset);
        dataset.split = dataset.split.or(then.split);
        dataset.split_seed = dataset.split_seed.or(then.split_seed);
        dataset.fold = dataset.fold.or(then.fold);
        dataset.as_stored |= then.as_stored;
        dataset.first_release |= then.first_release;
        self.model.edge_weights &= !then.first_release;
        if dataset.normalize == Normalize::Auto {
            dataset.normalize = then.normalize;
        }
        self.links.unseen_apart = self.links.unseen_apart.or(run.links.unseen_apart);
        self.train.metric = self.train.metric.take().or(run.train.metric.clone());
        self
    }
}

/// If `file` is the config of a run of format version 1, writes out what that format implied.
pub(super) fn migrate(config: &mut Config, file: &Path) {
    let beside = |name| fs::read_to_string(file.with_file_name(name)).unwrap_or_default();
    let run: serde_json::Value = match file.ends_with(RUN_CONFIG) {
        true => serde_json::from_str(&beside(RUN_DESCRIPTION)).unwrap_or_default(),
        false => return,
    };
    if run["version"] != 1 {
        return;
    }
    let is_link = config.train.task == TaskKind::Link;
    let usual = match run["multi_label"] == true {
        _ if is_link => "roc_auc",
        true => "micro_f1",
        false => "accuracy",
    };
    // A program's own task may have had a score of its own.
    let metrics = beside(RUN_METRICS);
    let named = metrics.split(',').find_map(|heading| heading.strip_prefix("val_"));
    config.train.metric.get_or_insert(named.unwrap_or(usual).into());
    config.dataset.split_seed.get_or_insert(config.seed);
    config.model.edge_weights = false;
    config.model.degrees = Some(false);
    config.train.row_updates = false;
    config.dataset.as_stored = true;
    config.dataset.first_release = true;
    config.links.unseen_apart.get_or_insert(!is_link);
}
