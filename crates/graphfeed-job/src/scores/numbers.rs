//! From a row of predictions to the errors of a regression.

/// The scores of a regression, the default first.
pub const NUMBER_METRICS: [&str; 3] = ["rmse", "mae", "r2"];

/// Sums over one target's known values.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    absolute_errors: f64,
    squared_errors: f64,
    mean: f64,
    /// Of the values from their mean, by Welford's update, which a large mean does not spoil.
    squared_deviations: f64,
}

/// A model's errors on some nodes or graphs. Each score is a mean over the targets that have it.
pub struct NumberTally(Vec<Sums>);

impl NumberTally {
    /// An empty tally for so many targets.
    pub fn new(targets: usize) -> Self {
        Self(vec![Sums::default(); targets])
    }

    /// Counts one row of predictions. An `actual` value that is NaN is left out.
    pub fn add(&mut self, actual: &[f64], predicted: impl IntoIterator<Item = f64>) {
        let rows = self.0.iter_mut().zip(actual).zip(predicted);
        for ((sums, &actual), predicted) in rows.filter(|((_, actual), _)| !actual.is_nan()) {
            let (error, step) = (predicted - actual, actual - sums.mean);
            sums.count += 1.0;
            sums.absolute_errors += error.abs();
            sums.squared_errors += error * error;
            sums.mean += step / sums.count;
            sums.squared_deviations += step * (actual - sums.mean);
        }
    }

    /// Each score that is defined on these rows, by name. R² needs values that differ.
    pub fn scores(&self) -> Vec<(String, f64)> {
        let formulas: [fn(&Sums) -> f64; 3] = [
            |sums| (sums.squared_errors / sums.count).sqrt(),
            |sums| sums.absolute_errors / sums.count,
            |sums| 1.0 - sums.squared_errors / sums.squared_deviations,
        ];
        let mean = |(name, formula): (&str, fn(&Sums) -> f64)| {
            let defined = Vec::from_iter(self.0.iter().map(formula).filter(|x| x.is_finite()));
            let mean = defined.iter().sum::<f64>() / defined.len() as f64;
            (!defined.is_empty()).then(|| (name.into(), mean))
        };
        NUMBER_METRICS.into_iter().zip(formulas).filter_map(mean).collect()
    }
}
