//! Shows how training goes: a bar on a terminal, and else a log line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::run::Epoch;

const LOG_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct Progress {
    bar: ProgressBar,
    epochs: usize,
    metric: &'static str,
    logged: Option<Instant>,
}

impl Progress {
    pub fn new(epochs: usize, steps_per_epoch: usize, done: u64, metric: &'static str) -> Self {
        // A longer bar would push the validation score off a terminal of 80 columns.
        let style = ProgressStyle::with_template("{bar:12} {percent:>3}%  {eta} left  {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(epochs as u64 * steps_per_epoch as u64)
            .with_style(style)
            .with_position(done)
            .with_finish(ProgressFinish::AndClear);
        bar.reset_eta();
        Self { bar, epochs, metric, logged: None }
    }

    /// For all ranks but one.
    pub fn hide_bar(&mut self) {
        self.bar = ProgressBar::hidden();
    }

    pub fn step(&self) {
        self.bar.inc(1);
    }

    pub fn epoch(&mut self, number: usize, epoch: &Epoch) {
        let mut line = format!("epoch {number}/{}", self.epochs);
        line.extend(epoch.loss.map(|loss| format!(", loss {loss:.4}")));
        line.extend(epoch.val.map(|val| format!(", val {} {val:.4}", self.metric)));
        if self.bar.is_hidden() && self.logged.is_none_or(|at| at.elapsed() >= LOG_EVERY) {
            tracing::info!("{line}");
            self.logged = Some(Instant::now());
        }
        self.bar.set_message(line);
    }
}
