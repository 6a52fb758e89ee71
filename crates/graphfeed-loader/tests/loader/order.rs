use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use graphfeed_graph::NodeType;
use graphfeed_loader::{Batch, Loader, LoaderState, Prefetcher, Window};
use graphfeed_sample::NeighborSampler;

use crate::support::*;

fn seeds(batch: &Batch) -> Vec<u32> {
    batch.subgraph.outputs(NodeType(0)).iter().map(|node| node.0).collect()
}

#[test]
fn any_workers_and_delays_give_the_same_batches() {
    without_stalling(async {
        let expected = all(star_loader().workers(0).build().unwrap().take(25));
        let eight = Mode { workers: 8, async_stage: false, stream: false };
        for mode in Mode::all().chain([eight, Mode { workers: 2, ..eight }]) {
            let mut loader = mode
                .loader(|_| Ok(Duration::from_micros(rand::random_range(0..2000))))
                .build()
                .unwrap();
            let found: Vec<_> =
                mode.read(loader.take(25), 99).await.into_iter().map(Result::unwrap).collect();
            assert_eq!(found, expected, "{mode:?}");
        }
    });
}

#[test]
fn seed_and_epoch_are_not_added() {
    let first =
        |seed, epoch| seeds(&all(star_loader().seed(seed).build().unwrap().epoch(epoch))[0]);
    assert_ne!(first(1, 0), first(0, 1));
    assert_eq!(first(1, 7), first(1, 7));
}

#[test]
fn each_epoch_has_every_seed_once_in_new_groups() {
    let builder = |workers| {
        Loader::builder(&star(9), NeighborSampler::new([1])).batch_size(4).workers(workers)
    };
    for workers in [0, 1, 5] {
        let mut loader = builder(workers).build().unwrap();
        let epochs =
            [0, 1, 2].map(|epoch| all(loader.epoch(epoch)).iter().map(seeds).collect::<Vec<_>>());
        for epoch in &epochs {
            assert_eq!(epoch.iter().map(Vec::len).collect::<Vec<_>>(), [4, 4, 2]);
            assert!((0..10).all(|seed| epoch.concat().contains(&seed)));
        }
        assert!(epochs[0] != epochs[1] && epochs[1] != epochs[2]);
    }
    let mut in_order = builder(1).shuffle(false).drop_last(true).build().unwrap();
    assert_eq!(
        all(in_order.epoch(3)).iter().map(seeds).collect::<Vec<_>>(),
        [[0, 1, 2, 3], [4, 5, 6, 7]]
    );
}

#[test]
fn a_state_saved_after_any_step_resumes_with_other_workers() {
    let expected = all(star_loader().build().unwrap().take(25));
    let mut loader = star_loader().workers(2).build().unwrap();
    for step in 0..25 {
        let saved = serde_json::to_string(&loader.state()).unwrap();
        let mut resumed = star_loader().workers(step % 4).build().unwrap();
        resumed.restore(&serde_json::from_str::<LoaderState>(&saved).unwrap()).unwrap();
        assert_eq!(resumed.rest_of_epoch().len(), 11 - step % 11);
        assert_eq!(all(resumed.take(25 - step)), expected[step..]);
        all(loader.take(1));
    }
}

#[test]
fn another_loaders_state_is_refused() {
    let state = star_loader().build().unwrap().state();
    for other in [
        star_loader().seed(1),
        star_loader().batch_size(11),
        Loader::builder(&star(101), NeighborSampler::new([3, 3])).batch_size(10),
        Loader::builder(&star(100), NeighborSampler::new([3, 4])).batch_size(10),
    ] {
        assert_fails(other.build().unwrap().restore(&state), "another loader's");
    }
}

#[test]
fn a_cancelled_next_loses_no_batch_and_lets_the_runtime_run() {
    without_stalling(async {
        let expected = all(star_loader().build().unwrap().epoch(0));
        for mode in Mode::all().filter(|mode| mode.stream) {
            let mut loader = mode.loader(|_| Ok(Duration::from_millis(3))).build().unwrap();
            let (mut stream, mut found, mut cancelled) =
                (loader.epoch(0).into_stream(), Vec::new(), 0);
            while found.len() < expected.len() {
                match stream.next().now_or_never() {
                    Some(batch) => found.push(batch.unwrap().unwrap()),
                    None => cancelled += 1,
                }
                tokio::task::yield_now().await;
            }
            assert!(
                found == expected && cancelled > 0 && stream.next().await.is_none(),
                "{mode:?}"
            );
        }
    });
}

#[test]
fn the_window_is_bounded_in_items_and_bytes() {
    use std::sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    };
    for (items, bytes, ahead) in [(3, usize::MAX, 3), (50, 500, 5)] {
        let furthest = Arc::new(AtomicU64::new(0));
        let seen = furthest.clone();
        let job = move |index, _: &mut _| (seen.fetch_max(index, SeqCst), index).1;
        let prefetcher =
            Prefetcher::new(40, Window::new(Some(2), Some(items)).within(bytes), |_| 100, job)
                .unwrap();
        let check = |(expected, item): (u64, Result<u64, _>)| {
            std::thread::sleep(Duration::from_micros(200));
            assert!(
                item.is_ok_and(|index| index == expected)
                    && furthest.load(SeqCst) <= expected + ahead
            );
        };
        assert_eq!((0..).zip(prefetcher).map(check).count(), 40);
    }
}
