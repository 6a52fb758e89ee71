//! One sentence on what limits a loader's rate, and what to change.

use crate::{StageTime, Statistics, stages::standard::GATHER};

/// A consumer that waits less than this share of the time is not held back by the loader.
const NEGLIGIBLE_WAIT: f64 = 0.05;
/// With this share of rows from the cache, neither a larger one nor a faster disk would help.
const NEARLY_ALL_HITS: f64 = 0.995;

/// Blocking stages share the workers, and each async one has the whole window to itself.
pub(crate) fn sentence(measured: &Statistics) -> String {
    let &Statistics { workers, prefetch, window_depth: depth, ref stages, .. } = measured;
    let waited = format!("{:.0}% of the time", 100.0 * measured.wait_share);
    let slowest = |is_async: bool| {
        let of_kind = stages.iter().filter(|stage| stage.is_async == is_async);
        of_kind.max_by(|a, b| a.mean_ms.total_cmp(&b.mean_ms))
    };
    let work: f64 = stages.iter().filter(|stage| !stage.is_async).map(|stage| stage.mean_ms).sum();
    let outlasts_work =
        |stage: &&StageTime| stage.mean_ms / depth as f64 > work / workers.clamp(1, depth) as f64;
    let deepen = match (depth < prefetch, measured.cache) {
        (false, _) => format!("raise prefetch above {prefetch}"),
        (true, None) => format!("make batches smaller or raise prefetch, whose bytes hold {depth}"),
        (true, Some(_)) => {
            format!("make batches smaller or raise the memory budget, which holds {depth}")
        }
    };
    if measured.batches == 0 {
        return "No batch has been measured.".into();
    }
    if measured.wait_share < NEGLIGIBLE_WAIT {
        return format!(
            "The consumer is the bottleneck, not the loader: it waits for a batch {waited}."
        );
    }
    if let Some(StageTime { name, mean_ms, .. }) = slowest(true).filter(outlasts_work) {
        return match measured.cache {
            Some(cache) if name == GATHER && cache.hit_share < NEARLY_ALL_HITS => format!(
                "The stage `{name}` is the bottleneck: it reads {:.0}% of its rows from disk and the consumer waits {waited}, so use a faster disk or more memory.",
                100.0 * (1.0 - cache.hit_share)
            ),
            _ => format!(
                "The async stage `{name}` is the bottleneck: it takes {mean_ms:.1} ms a batch and the consumer waits {waited}, so {deepen}."
            ),
        };
    }
    let (name, mean_ms) = slowest(false).map_or(("", 0.0), |stage| (&stage.name, stage.mean_ms));
    format!(
        "The stage `{name}` is the bottleneck: it is {:.0}% of the loader's work and the consumer waits {waited}, so {}.",
        100.0 * mean_ms / work,
        if depth < workers {
            &deepen
        } else {
            "add workers if cores are idle, or give it less to do"
        }
    )
}
