//! The tables of a TOML config. Every key has a default.

mod device;
mod earlier;
mod links;
mod loader;
mod model;
mod partition;
mod read;
mod rules;
mod spelling;
mod tables;
mod train;
mod written;

pub use device::{DeviceKind, Devices};
pub use earlier::{RUN_CONFIG, RUN_DESCRIPTION, RUN_METRICS};
pub use graphfeed_datasets::DatasetConfig;
pub use graphfeed_sample::WalkOptions;
pub use links::{LinkLoss, LinksConfig, TripleScoreKind};
pub use loader::LoaderConfig;
pub(crate) use model::MOST_LAYERS;
pub use model::{ModelConfig, ModelKind, NormKind, NormalizationKind, Pooling};
pub use partition::PartitionConfig;
pub use tables::Config;
pub use train::{ClassWeights, PrecisionKind, Schedule, TaskKind, TrainConfig};

pub use crate::samplers::{kinds::*, table::SamplerTable};
