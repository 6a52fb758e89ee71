//! The scale on which a model learns a regression's targets.

use graphfeed_datasets::Transform;
use graphfeed_graph::Dataset;
use serde::{Deserialize, Serialize};

/// Each target's mean and standard deviation over the training split, after its transform.
///
/// A model learns targets that these have standardised, so that one learning rate suits any unit
/// and several targets count alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TargetScale {
    /// What the targets had been through before.
    pub transform: Transform,
    /// The means; 0 for a target that training has no value of.
    pub means: Vec<f64>,
    /// The deviations; 1 for a target that does not vary.
    pub deviations: Vec<f64>,
}

impl TargetScale {
    /// `None` unless the labels are numbers.
    pub fn fit(dataset: &Dataset, transform: Transform) -> Option<Self> {
        let (numbers, train) = (dataset.labels()?.numbers()?, &dataset.splits().train);
        let of_target = |target: usize| {
            let values = train.iter().map(|node| numbers.row(node.index())[target]);
            let known = Vec::from_iter(values.filter(|value| !value.is_nan()));
            let count = known.len().max(1) as f64;
            let mean = known.iter().sum::<f64>() / count;
            let variance = known.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            // Equal values can leave a variance of rounding errors.
            let varies = variance > 0.0 && known.iter().any(|&value| value != known[0]);
            (mean, if varies { variance.sqrt() } else { 1.0 })
        };
        let (means, deviations) = (0..numbers.width()).map(of_target).unzip();
        Some(Self { transform, means, deviations })
    }

    /// What a model should give for this `value` of a target.
    pub fn standardized(&self, target: usize, value: f32) -> f32 {
        ((f64::from(value) - self.means[target]) / self.deviations[target]) as f32
    }

    /// A row of a model's output on the scale of the labels, which is the one that scores have.
    pub fn predictions(&self, output: &[f32]) -> impl Iterator<Item = f64> {
        let scales = self.means.iter().zip(&self.deviations);
        output.iter().zip(scales).map(|(&x, (mean, deviation))| mean + deviation * f64::from(x))
    }

    /// The same on the targets' own scale, before their transform.
    pub fn own_values(&self, output: &[f32]) -> impl Iterator<Item = f64> {
        self.predictions(output).map(|value| self.transform.invert(value))
    }
}
