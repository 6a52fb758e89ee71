//! The list of samplers. A new one needs a line here.

use serde::{Deserialize, Serialize};
use toml::Table;

use super::recipe::Recipe;
pub use super::saint::SaintKind;

macro_rules! samplers {
    ($($(#[$doc:meta])* $kind:ident($file:ident::$keys:ident),)*) => {
        $(pub use super::$file::$keys;)*

        /// The values of `sampler.kind`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum SamplerKind { $($(#[$doc])* $kind,)* }

        /// A kind of sampler, with its own keys.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        #[non_exhaustive]
        pub enum SamplerConfig { $($(#[$doc])* $kind($keys),)* }

        impl SamplerKind {
            pub(super) const ALL: &[Self] = &[$(Self::$kind),*];

            /// Takes this kind's own keys from `keys`, and the defaults of those that are missing.
            pub(super) fn read(self, keys: Table) -> Result<SamplerConfig, toml::de::Error> {
                match self { $(Self::$kind => keys.try_into().map(SamplerConfig::$kind),)* }
            }
        }

        impl SamplerConfig {
            /// Its kind.
            pub fn kind(&self) -> SamplerKind {
                match self { $(Self::$kind(_) => SamplerKind::$kind,)* }
            }

            pub(super) fn into_recipe(self) -> Box<dyn Recipe> {
                match self { $(Self::$kind(keys) => Box::new(keys),)* }
            }
        }
    };
}

samplers! {
    /// A few parts of a partition, as in Cluster-GCN.
    Cluster(cluster::ClusterConfig),
    /// Neighbours by layer, as in GraphSAGE.
    Neighbor(neighbor::NeighborConfig),
    /// Neighbours by layer, with shared random numbers (LABOR-0).
    Labor(neighbor::HopConfig),
    /// GraphSAINT's weighted subgraphs.
    Saint(saint::SaintConfig),
    /// The nodes that short walks visit most, as in PinSAGE.
    Pinsage(pinsage::PinSageConfig),
    /// Whole graphs of a collection.
    Graph(graphs::GraphConfig),
}

impl SamplerKind {
    /// Whether it draws a hop for each layer, and so needs fan-outs.
    pub fn has_hops(self) -> bool {
        self.has_key("fanouts")
    }

    pub(super) fn has_key(self, key: &str) -> bool {
        self.keys().any(|own| own == key)
    }

    /// They are listed through JSON, which unlike TOML keeps those that are unset.
    pub(super) fn keys(self) -> impl Iterator<Item = String> {
        let defaults = self.read(Table::new()).ok().map(|config| serde_json::json!(config));
        let keys = defaults.and_then(|defaults| defaults.as_object().cloned());
        keys.into_iter().flatten().map(|(key, _)| key)
    }
}
