use std::fmt;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use graphfeed_train::{Config, Report, config::RUN_DESCRIPTION, scores::Baseline, train};
use serde::Serialize;

use super::args::{Resume, Source};

#[derive(Args)]
pub(super) struct Train {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    resume: Resume,
    /// Trains N times on one split, with the seeds from `seed` on, and gives the mean and deviation
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,
}

/// Runs that differ only in their seed.
#[derive(Serialize)]
struct Repeated {
    metric: &'static str,
    val_mean: Option<f64>,
    val_sd: Option<f64>,
    test_mean: Option<f64>,
    test_sd: Option<f64>,
    #[serde(flatten)]
    baseline: Option<Baseline>,
    first_seed: u64,
    runs: Vec<Report>,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        match self.seeds {
            Some(count) => self.source.options.print(&self.repeatedly(config, count)?),
            None => self.source.options.print(&self.once(config)?),
        }
    }

    fn once(&self, config: Config) -> Result<Report> {
        let trainer = self.resume.trainer(&config)?;
        ensure!(
            self.seeds.is_none() || trainer.ranks().shard().world_size() == 1,
            "ranks can train only once, so start them once for each seed instead of passing `--seeds`"
        );
        Ok(train(&trainer.job(config)?, trainer)?)
    }

    fn repeatedly(&self, mut config: Config, count: u64) -> Result<Repeated> {
        let (first_seed, out) = (config.seed, config.train.out.clone());
        ensure!(
            out.is_some() || !self.resume.resume,
            "to resume `--seeds`, set `train.out` to the folder that holds the runs"
        );
        ensure!(
            !out.as_ref().is_some_and(|out| out.join(RUN_DESCRIPTION).exists()),
            "`train.out` holds a single run, but `--seeds` needs a folder to put its runs in"
        );
        config
            .dataset
            .generate
            .iter_mut()
            .for_each(|graph| _ = graph.seed.get_or_insert(first_seed));
        let with_seed = |seed: u64| {
            tracing::info!("seed {seed}, run {} of {count}", seed - first_seed + 1);
            (config.seed, config.train.out) =
                (seed, out.as_ref().map(|out| out.join(format!("seed-{seed}"))));
            self.once(config.clone())
        };
        let runs = (first_seed..first_seed + count).map(with_seed).collect::<Result<Vec<_>>>()?;
        let [val_mean, val_sd] =
            mean_and_deviation(runs.iter().filter_map(|run| run.val).collect());
        let [test_mean, test_sd] =
            mean_and_deviation(runs.iter().filter_map(|run| run.test).collect());
        let (metric, baseline) = (runs[0].metric, runs[0].assessment.baseline.clone());
        Ok(Repeated { metric, val_mean, val_sd, test_mean, test_sd, baseline, first_seed, runs })
    }
}

/// The deviation is that of a sample, so it takes two values.
fn mean_and_deviation(values: Vec<f64>) -> [Option<f64>; 2] {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    [(count > 0.0).then_some(mean), (count > 1.0).then(|| (squares / (count - 1.0)).sqrt())]
}

impl fmt::Display for Repeated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |score: Option<f64>| score.map_or("none".into(), |score| format!("{score:.4}"));
        let metric = self.metric;
        write!(f, "Data: {}", self.runs[0].data)?;
        for (seed, Report { val, test, out, .. }) in (self.first_seed..).zip(&self.runs) {
            let (val, test, out) = (shown(*val), shown(*test), out.display());
            write!(f, "\nSeed {seed}: validation {val}, test {test}, saved in {out}")?;
        }
        for (split, mean, deviation) in
            [("Validation", self.val_mean, self.val_sd), ("Test", self.test_mean, self.test_sd)]
        {
            write!(
                f,
                "\n{split} {metric}: mean {}, standard deviation {}",
                shown(mean),
                shown(deviation)
            )?;
        }
        match &self.baseline {
            Some(baseline) => write!(f, "\n{}", baseline.verdict(metric, self.test_mean)),
            None => Ok(()),
        }
    }
}
