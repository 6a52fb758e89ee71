use std::path::{Path, PathBuf};

use graphfeed::train::{Config, Job, Report, Result, Trainer, train};

/// A small generated graph, with `settings` applied after it.
pub fn small(settings: &[&str]) -> Config {
    let base = ["dataset.generate={nodes=600,features=12,classes=4,signal=2.0}", "model.hidden=16"];
    Config::default().with(&[&base, settings].concat()).unwrap()
}

pub fn train_into(mut config: Config, out: &Path) -> Result<Report> {
    config.train.out = Some(out.into());
    let trainer = Trainer::new(&config)?;
    train(&Job::new(config)?, trainer)
}

pub fn real_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("GRAPHFEED_DATA").expect("GRAPHFEED_DATA is set")).join(name)
}
