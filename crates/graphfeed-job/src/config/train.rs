use std::path::PathBuf;

use graphfeed_loader::Precision;
use serde::{Deserialize, Serialize};

use super::DeviceKind;
use crate::{Result, ensure, error::within};

const MOST_EPOCHS: usize = 1_000_000;
/// Set to 1, it gives bf16's numbers on any processor, slowly.
const EMULATE_BF16: &str = "GRAPHFEED_EMULATE_BF16";

/// The values of `train.task`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskKind {
    /// Predicts each node's classes.
    Node,
    /// Predicts which pairs of nodes are linked.
    Link,
    /// Predicts one or more numbers for each node.
    Regression,
    /// Predicts the classes of each graph in a collection.
    Graph,
    /// Predicts one or more numbers for each graph in a collection.
    GraphRegression,
}

/// The values of `train.class_weights`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClassWeights {
    /// Each node counts the same.
    None,
    /// Each class counts the same, however few its training nodes.
    Balanced,
}

/// The values of `train.schedule`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Schedule {
    /// The learning rate stays.
    Constant,
    /// It falls along half a cosine, to 0 at the end of the last epoch.
    Cosine,
}

impl Schedule {
    /// The share of the learning rate, once this share of all steps is done.
    pub fn factor(self, done: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => (1.0 + (std::f64::consts::PI * done).cos()) / 2.0,
        }
    }
}

/// The values of `train.precision`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PrecisionKind {
    /// Single precision throughout.
    F32,
    /// Rows, activations and their gradients in bf16; sums, weights and evaluation in f32.
    Bf16,
}

impl From<PrecisionKind> for Precision {
    fn from(kind: PrecisionKind) -> Self {
        match kind {
            PrecisionKind::F32 => Self::F32,
            PrecisionKind::Bf16 => Self::Bf16,
        }
    }
}

/// The `[train]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TrainConfig {
    /// What is predicted.
    pub task: TaskKind,
    /// The score that chooses the best epoch; unset, the one that suits the data.
    pub metric: Option<String>,
    /// Where a node can have several classes, the probability above which one is answered.
    pub threshold: f64,
    /// How much each class counts in the loss.
    pub class_weights: ClassWeights,
    /// The most passes over the training data.
    pub epochs: usize,
    /// Adam's step size.
    pub learning_rate: f64,
    /// How that changes from step to step.
    pub schedule: Schedule,
    /// Adam's L2 penalty.
    pub weight_decay: f64,
    /// Whether a step changes only the learned rows that its batch read.
    pub row_updates: bool,
    /// The batches, on each rank, whose gradients are averaged for one step.
    pub accumulate: usize,
    /// The epochs between two validations. The last epoch is always validated.
    pub eval_every: usize,
    /// Stops once this many epochs have passed without a better validation score.
    pub patience: Option<usize>,
    /// The time between two checkpoints.
    pub checkpoint_seconds: f64,
    /// Where the model computes.
    pub device: DeviceKind,
    /// What it computes in, where the processor can.
    pub precision: PrecisionKind,
    /// Keeps the features on a GPU if they fit, and gathers each batch's there.
    pub resident_features: bool,
    /// The run's folder; unset, a new one in `runs`, named after the model.
    pub out: Option<PathBuf>,
}

impl Default for TrainConfig {
    fn default() -> Self {
        Self {
            task: TaskKind::Node,
            metric: None,
            threshold: 0.5,
            class_weights: ClassWeights::None,
            epochs: 50,
            learning_rate: 0.003,
            schedule: Schedule::Constant,
            weight_decay: 0.0,
            row_updates: true,
            accumulate: 1,
            eval_every: 1,
            patience: None,
            checkpoint_seconds: 5.0,
            device: DeviceKind::Cpu,
            precision: PrecisionKind::F32,
            resident_features: true,
            out: None,
        }
    }
}

impl TrainConfig {
    /// Why training cannot have the precision that it asks for, if it cannot.
    pub(crate) fn precision_obstacle(&self) -> Option<&'static str> {
        let emulates = || std::env::var_os(EMULATE_BF16).is_some_and(|value| value == "1");
        match self.precision {
            PrecisionKind::F32 => None,
            _ if self.device != DeviceKind::Cpu => Some("the GPU kernels have no bf16"),
            _ if Precision::Bf16.is_native() || emulates() => None,
            _ => Some("this processor has neither AMX nor AVX-512 BF16"),
        }
    }

    /// The logit of [`threshold`](Self::threshold).
    pub fn least_logit(&self) -> f32 {
        (self.threshold / (1.0 - self.threshold)).ln() as f32
    }

    /// What training computes in on this machine.
    pub fn actual_precision(&self) -> PrecisionKind {
        self.precision_obstacle().map_or(self.precision, |_| PrecisionKind::F32)
    }

    pub(super) fn check(&self) -> Result<()> {
        within("train.epochs", self.epochs, 1..=MOST_EPOCHS)?;
        within("train.threshold", self.threshold, 0.001..=0.999)?;
        within("train.accumulate", self.accumulate, 1..=1 << 30)?;
        within("train.eval_every", self.eval_every, 1..=MOST_EPOCHS)?;
        within("train.patience", self.patience, 1..=MOST_EPOCHS)?;
        within("train.weight_decay", self.weight_decay, 0.0..=1e6)?;
        within("train.checkpoint_seconds", self.checkpoint_seconds, 0.0..=1e9)?;
        let rate = self.learning_rate;
        ensure!(
            rate > 0.0 && rate.is_finite(),
            "`train.learning_rate` is {rate}, but must be a finite number above 0"
        );
        Ok(())
    }
}
