use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// The losses of an epoch so far, each weighted by its batch's targets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LossSum {
    pub sum: f64,
    pub targets: u64,
}

impl LossSum {
    pub fn mean(self) -> Option<f64> {
        (self.targets > 0).then(|| self.sum / self.targets as f64)
    }
}

/// What one epoch achieved.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// `None` if no batch had a target.
    pub loss: Option<f64>,
    /// `None` if the epoch was not validated.
    pub val: Option<f64>,
    /// The loss on the validation split, if the task gives one.
    pub val_loss: Option<f64>,
    /// Since the start of the run.
    pub seconds: f64,
}

/// The epochs that have ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub records: Vec<Epoch>,
    best: Option<usize>,
    /// The run's time up to the checkpoint that holds this.
    pub seconds: f64,
    /// Whether the validation loss decides between equal scores. In runs of version 1 it does not.
    #[serde(default)]
    breaks_ties: bool,
    #[serde(default)]
    lower_is_better: bool,
}

impl History {
    pub fn new(lower_is_better: bool) -> Self {
        Self { breaks_ties: true, lower_is_better, ..Self::default() }
    }

    pub fn epochs(&self) -> usize {
        self.records.len()
    }

    /// Returns whether this is now the best epoch. Until one has been validated, the latest is.
    pub fn push(&mut self, epoch: Epoch) -> bool {
        let merit = |epoch: &Epoch| {
            let val = epoch.val.map(|val| if self.lower_is_better { -val } else { val });
            (val, epoch.val_loss.filter(|_| self.breaks_ties).map(|loss| -loss))
        };
        let best = self.best.and_then(|index| self.records.get(index));
        let is_best = best.is_none_or(|best| best.val.is_none() || merit(&epoch) > merit(best));
        if is_best {
            self.best = Some(self.records.len());
        }
        self.records.push(epoch);
        is_best
    }

    /// Takes back the last epoch if it was not validated, to be pushed again with its score.
    pub fn pop_unvalidated(&mut self) -> Option<Epoch> {
        let epoch = self.records.pop_if(|epoch| epoch.val.is_none())?;
        self.best.take_if(|&mut best| best == self.records.len());
        Some(epoch)
    }

    /// The best epoch, counted from 1, with its score.
    pub fn best(&self) -> Option<(usize, Option<f64>)> {
        let index = self.best?;
        Some((index + 1, self.records.get(index)?.val))
    }

    /// Whether a validation `patience` or more epochs after the best one has failed to beat it.
    pub fn has_stalled(&self, patience: Option<usize>) -> bool {
        let validated = self.records.last().is_some_and(|epoch| epoch.val.is_some());
        let since_best = self.best().map_or(0, |(number, _)| self.epochs() - number);
        validated && patience.is_some_and(|patience| since_best >= patience)
    }

    pub fn write_csv(&self, metric: &str, out: &mut impl Write) -> io::Result<()> {
        let cell = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
        writeln!(out, "epoch,loss,val_{metric},seconds")?;
        (1..).zip(&self.records).try_for_each(|(number, Epoch { loss, val, seconds, .. })| {
            writeln!(out, "{number},{},{},{seconds:.3}", cell(*loss), cell(*val))
        })
    }
}
