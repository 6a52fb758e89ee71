//! Answers from a trained run behind tokio, as a web server's handlers would, many at a time.
//!
//!     cargo run --example serve [-- RUN ID...]
//!
//! Without arguments, it first trains a run on a generated graph.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use graphfeed::train::{Config, Predictor, Trainer, train};
use tokio::task::spawn_blocking;

/// One request: a node's class or value or, from a run on links, its five best new links.
async fn handle(predictor: Arc<Predictor>, id: String) -> Result<String> {
    if !predictor.predicts_links() {
        // A known node's answer is a look-up, so it may run on the runtime's own threads.
        return Ok(format!("{:?}", predictor.predict(&id)?));
    }
    // A list computes, as a new node does, and must not hold up the other requests.
    Ok(format!("{:?}", spawn_blocking(move || predictor.top(&id, 5)).await??))
}

fn train_small_run(out: &Path) -> Result<()> {
    let mut config = Config::default().with(&["dataset.generate.nodes=2000", "train.epochs=30"])?;
    config.train.out = Some(out.into());
    let trainer = Trainer::new(&config)?;
    train(&trainer.job(config)?, trainer)?;
    Ok(())
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let (predictor, ids) = match args.next() {
        Some(run) => (Predictor::open(run)?, Vec::from_iter(args)),
        None => {
            let folder = tempfile::tempdir()?;
            train_small_run(folder.path())?;
            (Predictor::open(folder.path())?, ["7", "1999", "nobody"].map(String::from).into())
        }
    };
    let (predictor, runtime) = (Arc::new(predictor), tokio::runtime::Runtime::new()?);
    let requests = ids.iter().map(|id| runtime.spawn(handle(predictor.clone(), id.clone())));
    for (request, id) in Vec::from_iter(requests).into_iter().zip(&ids) {
        match runtime.block_on(request)? {
            Ok(answer) => println!("{id}: {answer}"),
            Err(error) => println!("{id}: {error}"),
        }
    }
    Ok(())
}
