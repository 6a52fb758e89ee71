//! The `[sampler]` table, where the keys of all kinds stand side by side.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess, Visitor},
};
use toml::{Table, Value};

use super::{
    kinds::{ClusterConfig, HopConfig, SamplerConfig, SamplerKind},
    recipe::Recipe,
};
use crate::{Result, config::NormKind, ensure, error::within};

const SHARED_KEYS: [&str; 5] = ["kind", "inductive", "reverse", "norm", "lambda"];
/// Each of these makes neighbour sampling the default.
const HOP_KEYS: [&str; 3] = ["fanouts", "relation_fanouts", "recent"];
/// To ignore these would change what a batch means, so a kind that lacks them refuses them.
const BINDING_KEYS: [&str; 4] = ["relation_fanouts", "recent", "replace", "weighted"];
const CHECKED: &str = "each key was checked as it was read";

/// The `[sampler]` table: the keys that all kinds share, and the kind's own [`config`](Self::config).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SamplerTable {
    /// See [`kind`](Self::kind()).
    pub kind: Option<SamplerKind>,
    /// Trains on the training nodes' subgraph alone.
    pub inductive: bool,
    /// Adds a `rev_` relation for each relation that leads one way only.
    pub reverse: bool,
    /// See [`Config::norm`](crate::Config::norm).
    pub norm: Option<NormKind>,
    /// The diagonal norm's weight on a node's own features.
    pub lambda: f64,
    /// The keys that were changed. Those of other kinds stay, as a later `--set` may change the kind.
    #[serde(flatten)]
    keys: Table,
}

impl Default for SamplerTable {
    fn default() -> Self {
        let keys = Table::new();
        Self { kind: None, inductive: false, reverse: false, norm: None, lambda: 1.0, keys }
    }
}

impl SamplerTable {
    /// The sampler's kind: neighbour sampling if fan-outs are given, else clusters.
    pub fn kind(&self) -> SamplerKind {
        let has_hops = HOP_KEYS.iter().any(|&key| self.keys.contains_key(key));
        self.kind.unwrap_or(if has_hops { SamplerKind::Neighbor } else { SamplerKind::Cluster })
    }

    /// The kind with its own keys.
    pub fn config(&self) -> SamplerConfig {
        self.kind().read(self.keys.clone()).expect(CHECKED)
    }

    /// Chooses a kind with its own keys, and forgets those of the others.
    pub fn set_config(&mut self, config: &SamplerConfig) -> Result<()> {
        let unwritable = |cause| crate::Error::Invalid(format!("`sampler`: {cause}"));
        let mut keys = Table::try_from(config).map_err(unwritable)?;
        let defaults = written(config.kind().read(Table::new()).expect(CHECKED));
        keys.retain(|key, value| defaults.get(key) != Some(value));
        (self.kind, self.keys) = (Some(config.kind()), keys);
        Ok(())
    }

    /// The keys of cluster batches, whatever the kind.
    pub fn clusters(&self) -> ClusterConfig {
        self.read()
    }

    pub(crate) fn hops(&self) -> HopConfig {
        self.read()
    }

    fn read<T: DeserializeOwned>(&self) -> T {
        self.keys.clone().try_into().expect(CHECKED)
    }

    pub(crate) fn recipe(&self) -> Box<dyn Recipe> {
        self.config().into_recipe()
    }

    /// Spells out the kind and its defaults.
    pub(crate) fn write_out(&mut self, fanouts: Vec<i32>) {
        if self.kind.insert(self.kind()).has_hops() {
            self.keys.insert("fanouts".into(), fanouts.into());
        }
        self.keys.extend(written(self.config()));
    }

    /// Points out the keys that were changed from their defaults, but mean nothing to this sampler.
    pub(crate) fn warn_of_unused_keys(&self) {
        let (kind, idle) = (self.kind(), self.recipe().idle_keys());
        let defaults = written(kind.read(Table::new()).expect(CHECKED));
        for (key, value) in &self.keys {
            if !kind.has_key(key) || idle.contains(&&**key) && defaults.get(key) != Some(value) {
                tracing::warn!("`sampler.{key}` has no effect on this `{}` sampler", name(kind));
            }
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("sampler.lambda", self.lambda, 0.0..=1e6)?;
        for kind in SamplerKind::ALL {
            kind.read(self.keys.clone()).expect(CHECKED).into_recipe().check()?;
        }
        for key in BINDING_KEYS.into_iter().filter(|&key| self.keys.contains_key(key)) {
            let names: Vec<_> = owners(key).map(name).collect();
            let names = names.join("\"` or `\"");
            ensure!(self.kind().has_key(key), "`sampler.{key}` needs `sampler.kind = \"{names}\"`");
        }
        Ok(())
    }
}

fn name(kind: SamplerKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn owners(key: &str) -> impl Iterator<Item = SamplerKind> {
    SamplerKind::ALL.iter().copied().filter(move |kind| kind.has_key(key))
}

fn written(config: SamplerConfig) -> Table {
    Table::try_from(config).expect("what was read from TOML can be written to it")
}

impl<'de> Deserialize<'de> for SamplerTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for SamplerTable {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table of keys")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "kind" => self.kind = map.next_value()?,
                "inductive" => self.inductive = map.next_value()?,
                "reverse" => self.reverse = map.next_value()?,
                "norm" => self.norm = map.next_value()?,
                "lambda" => self.lambda = map.next_value()?,
                _ => self.keys.extend(map.next_value_seed(Changed(key))?),
            }
        }
        Ok(self)
    }
}

/// Reads a key's value as a kind that has the key does, and keeps it unless it is the default.
struct Changed(String);

impl<'de> DeserializeSeed<'de> for Changed {
    type Value = Option<(String, Value)>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        let Some(owner) = owners(&self.0).next() else {
            let mut all = Vec::from(SHARED_KEYS.map(String::from));
            for kind in SamplerKind::ALL {
                all.extend(kind.keys().filter(|key| owners(key).next() == Some(*kind)));
            }
            let (key, all) = (self.0, all.join("`, `"));
            return Err(D::Error::custom(format!(
                "unknown field `{key}`, expected one of `{all}`"
            )));
        };
        let read = |keys| match owner.read(keys) {
            Ok(config) => Ok(written(config).remove(&self.0)),
            Err(cause) => Err(D::Error::custom(cause.message())),
        };
        let given = Option::<Value>::deserialize(value)?.map(|value| (self.0.clone(), value));
        let (value, default) = (read(given.into_iter().collect())?, read(Table::new())?);
        Ok(value.filter(|value| Some(value) != default.as_ref()).map(|value| (self.0, value)))
    }
}
