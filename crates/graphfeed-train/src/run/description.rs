use std::io::{self, Write};

use graphfeed_burn::Decoder;
use graphfeed_graph::{Dataset, Labels};
use graphfeed_job::Preprocessing;
use graphfeed_loader::InputSource;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    digest::Digest,
    files::{FORMAT_VERSION, checksum, parse_versioned},
    settings::{DataKeys, Settings},
};
use crate::{Config, Job, Result, Schema};

const CHECKSUM: &str = "checksum";

/// What a run's weights need beside the config: facts about the data that they were fitted to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    version: u32,
    pub schema: Schema,
    pub outputs: usize,
    pub multi_label: bool,
    pub class_names: Option<Vec<String>>,
    data: Digest,
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    /// For links: whether a link and its reverse are scored apart.
    pub directed: Option<bool>,
    /// Whether the seeds had query times.
    pub timed: bool,
    /// Whether the loader gave the model other features than the data has.
    #[serde(default)]
    pub has_other_input: bool,
    /// The checksum of the learned rows' ids, if the run keeps those. Version 1 does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) row_ids: Option<String>,
    /// What the config held, so that an edit shows. Version 1 has none.
    pub(super) settings: Option<Settings>,
    /// The checksum of the best weights, and while they are replaced that of the last. Version 1 has none.
    pub weights: Option<Vec<String>>,
}

impl Description {
    pub fn of(job: &Job, config: &Config, input: &InputSource) -> Result<Self> {
        let labels = job.dataset().labels();
        let names = labels.and_then(Labels::class_names);
        Ok(Self {
            version: FORMAT_VERSION,
            schema: job.schema(),
            outputs: job.outputs(),
            multi_label: labels.is_some_and(Labels::is_multi),
            class_names: names.map(|names| names.iter().map(|name| name.to_string()).collect()),
            data: Digest::of(job)?,
            settings: Some(Settings::of(config, DataKeys::All)?),
            weights: Some(Vec::new()),
            row_ids: None,
            preprocessing: job.preprocessing().clone(),
            has_other_input: !input.is_dataset_input(),
            timed: job.is_timed()?,
            directed: (job.training_links()?)
                .map(|links| Decoder::for_links(links) == Decoder::Directed),
        })
    }

    /// Says how the data of `now`, which is `dataset`, differs from the run's.
    pub fn change(&self, now: &Self, dataset: &Dataset) -> Result<Option<String>> {
        if self.version > 1 && self.has_other_input != now.has_other_input {
            return Ok(Some(
                "its loader took the features from elsewhere than this one does".into(),
            ));
        }
        self.data.change(&now.data, dataset)
    }

    /// The last key is a checksum of the others, as a changed mean would change every prediction.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut keys = serde_json::to_value(self)?;
        keys[CHECKSUM] = checksum(&serde_json::to_vec(&keys)?).into();
        writeln!(out, "{keys:#}")
    }

    pub fn read(json: &[u8]) -> io::Result<Self> {
        let description: Self = parse_versioned(json)?;
        let mut keys: Map<String, Value> = serde_json::from_slice(json)?;
        let listed = keys.shift_remove(CHECKSUM);
        match listed {
            None if description.version == 1 => Ok(description),
            Some(listed) if listed == checksum(&serde_json::to_vec(&keys)?) => Ok(description),
            _ => {
                Err(io::Error::other("it is damaged or was edited, as its checksum does not match"))
            }
        }
    }
}
