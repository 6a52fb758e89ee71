use std::{assert_matches, sync::Arc, time::Duration};

use graphfeed_graph::{
    Edges, Graph, NodeId,
    random::{self, Rng},
};
use graphfeed_loader::{Error, Loader, LoaderBuilder, Position, Prefetcher, Window, stages::Stage};
use graphfeed_sample::{LocalEdges, NeighborSampler, Sampler, Scratch, Seeds, Subgraph};
use rand::RngExt;

use crate::support::*;

#[test]
fn a_failure_or_panic_takes_its_steps_place() {
    without_stalling(async {
        let expected = all(star_loader().build().unwrap().epoch(0));
        for (mode, panics) in Mode::all().flat_map(|mode| [(mode, false), (mode, true)]) {
            let hook = move |position: Position| match position.step {
                5 if panics => std::panic::resume_unwind(Box::new("broken")),
                5 => Err("broken".into()),
                _ => Ok(Duration::ZERO),
            };
            let mut found = mode.read(mode.loader(hook).build().unwrap().epoch(0), 99).await;
            let cause = if panics { "panicked: broken" } else { "broken" };
            assert_fails(
                found.remove(5),
                &format!("step 5 of epoch 0 failed in stage `hook`: {cause}"),
            );
            let found: Vec<_> = found.into_iter().map(Result::unwrap).collect();
            assert_eq!(found, [&expected[..5], &expected[6..]].concat(), "{mode:?}");
        }
    });
}

#[test]
fn a_panic_in_a_prefetchers_job_is_an_error() {
    let items =
        Prefetcher::new(3, Window::for_workers(1), |_| 1, |index, _| [7, 8][index as usize]);
    let mut items: Vec<_> = items.unwrap().collect();
    assert_fails(items.remove(2), "item 2 was not made: panicked: index out of bounds");
    assert_eq!(items.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [7, 8]);
}

#[test]
fn a_prefetcher_can_be_lengthened_and_abandoned_in_the_middle_of_an_item() {
    let gate = Arc::new(std::sync::Barrier::new(2));
    let held = gate.clone();
    // Item 1 says that it has started, and then waits to be let go.
    let job = move |index: u64, _: &mut _| (0..2 * index).for_each(|_| _ = held.wait());
    let mut items = Prefetcher::new(0, Window::for_workers(1), |_| 1, job).unwrap();
    assert!(items.next().is_none());
    items.lengthen(2);
    assert!(items.next().is_some_and(|item| item.is_ok()));
    gate.wait();
    items.abandon();
    gate.wait();
}

#[test]
fn tiny_epochs_dropped_at_random_never_stall_or_leak() {
    without_stalling(async {
        let mut rng = random::stream(0, "test", &[]);
        for mode in Mode::all() {
            let witness = Arc::new(());
            let held = witness.clone();
            let hold = Stage::blocking("hold", move |_, (subgraph,): (Arc<Subgraph>,)| {
                let _held = &held;
                Ok((Arc::unwrap_or_clone(subgraph),))
            });
            let builder =
                mode.loader(|_| Ok(Duration::ZERO)).nodes(vec![NodeId(0), NodeId(1)]).batch_size(1);
            let mut loader = builder
                .stages(|stages| _ = stages.insert_after("hook", hold))
                .prefetch(1)
                .build()
                .unwrap();
            for epoch in 0..if mode.workers == 1 { 10_000 } else { 1000 } {
                let count = rng.random_range(0..3);
                let batches = mode.read(loader.epoch(epoch), count).await;
                let positions = batches.into_iter().map(|batch| batch.unwrap().position);
                assert!(positions.eq((0..count as u64).map(|step| Position { epoch, step })));
            }
            // Every thread and batch in the making holds the stages, so all are gone once these are.
            drop(loader);
            while Arc::strong_count(&witness) > 1 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    });
}

#[test]
fn a_slow_stage_is_waited_for_and_named() {
    without_stalling(async {
        for mode in Mode::all().filter(|mode| mode.workers == 1) {
            let mut loader = mode.loader(|_| Ok(Duration::from_millis(400))).build().unwrap();
            assert!(mode.read(loader.epoch(0), 1).await[0].is_ok());
            let statistics = loader.statistics();
            assert!(
                statistics.batches == 1 && statistics.bottleneck.contains("`hook`"),
                "{statistics:?}"
            );
        }
    });
}

#[test]
fn kept_batches_neither_block_the_loader_nor_change() {
    let ring =
        dataset(60_000, Edges::from_pairs((0..60_000).map(|node| (node, (node + 1) % 60_000))));
    let mut loader = Loader::builder(&ring, NeighborSampler::new([1]))
        .batch_size(6000)
        .prefetch(1)
        .build()
        .unwrap();
    let kept = all(loader.epoch(0));
    assert_eq!(loader.take(30).filter(Result::is_ok).count(), 30);
    for batch in kept {
        let ids = batch.subgraph.nodes().iter().map(|node| node.0 as f32);
        assert!(ids.eq(batch.input.matrix().unwrap().as_array().column(0).iter().copied()));
    }
}

#[test]
fn a_users_sampler_is_checked() {
    struct Fixed(u32, usize);
    impl Sampler for Fixed {
        fn sample(
            &self,
            _: &Graph,
            _: Seeds,
            _: &mut Rng,
            _: &mut Scratch,
        ) -> graphfeed_sample::Result<Subgraph> {
            Ok(Subgraph::layered(
                vec![NodeId(self.0)],
                vec![LocalEdges::from_pairs(&[], self.1, 1)?],
            ))
        }
    }
    let first = |sampler| Loader::builder(&star(3), sampler).build()?.epoch(0).next().unwrap();
    assert!(first(Fixed(3, 1)).is_ok());
    assert_fails(first(Fixed(4, 1)), "a sampled node is 4");
    assert_fails(first(Fixed(3, 2)), "block 0 has (sources, destinations) (2, 1), not (1, 1)");
}

#[test]
fn bad_settings_are_refused_when_built() {
    assert_fails(star_loader().nodes(vec![NodeId(1), NodeId(1)]).build(), "node 1 is given twice");
    assert_fails(star_loader().nodes(vec![NodeId(101)]).build(), "seed 0 is 101");
    assert_fails(star_loader().nodes(vec![]).build(), "no nodes");
    assert_fails(star_loader().batch_size(0).build(), "batch size of 0");
    assert_fails(star_loader().batch_size(102).drop_last(true).build(), "at most 101");
    assert_fails(star_loader().prefetch(0).build(), "prefetch 1 to");
    assert_fails(star_loader().workers(usize::MAX).build(), "workers must be");
    assert_fails(star_loader().feature("y").build(), "no feature named `y`");
    assert_fails(star_loader().edge_feature("e").build(), "edge feature named `e`");
}

#[test]
fn async_work_for_an_abandoned_batch_is_cancelled() {
    without_stalling(async {
        let in_flight = Arc::new(tokio::sync::Semaphore::new(4));
        let permits = in_flight.clone();
        // Epoch 0 would hold every permit for ever.
        let stage = Stage::asynchronous("stuck", move |context, (subgraph,): (Arc<Subgraph>,)| {
            let permits = permits.clone();
            async move {
                let _permit = permits.acquire().await?;
                if context.position.epoch == 0 && context.position.step > 0 {
                    std::future::pending::<()>().await;
                }
                Ok((Arc::unwrap_or_clone(subgraph),))
            }
        });
        let builder = star_loader().workers(1).stages(|all| _ = all.insert_after("sample", stage));
        let (mut loader, first) =
            (builder.build().unwrap(), Mode { workers: 1, async_stage: true, stream: true });
        // An iterator blocks the runtime that the stuck work is on.
        for then in [first, Mode { stream: false, ..first }] {
            assert!(first.read(loader.epoch(0), 1).await[0].is_ok());
            while in_flight.available_permits() > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            assert_eq!(then.read(loader.epoch(5), 99).await.iter().flatten().count(), 11);
        }
    });
}

#[test]
fn batches_kept_from_any_stage_and_reader_stay_as_they_were() {
    without_stalling(async {
        let expected = all(star_loader().build().unwrap().epoch(0));
        for mode in Mode::all() {
            let mut loader = mode.loader(|_| Ok(Duration::ZERO)).prefetch(1).build().unwrap();
            let kept = mode.read(loader.epoch(0), 99).await;
            assert_eq!(mode.read(loader.take(30), 99).await.iter().flatten().count(), 30);
            assert!(kept.iter().flatten().eq(&expected), "{mode:?}");
        }
    });
}

#[test]
fn statistics_count_what_was_handed_out_while_they_were_kept() {
    let mut loader = star_loader().build().unwrap();
    let nodes: usize = all(loader.take(4)).iter().map(|batch| batch.sampled.nodes).sum();
    loader.keep_statistics(false);
    all(loader.take(3));
    let statistics = loader.statistics();
    assert_eq!((statistics.batches, statistics.mean_nodes), (4, nodes as f64 / 4.0));
    assert!(
        statistics.stages.iter().all(|time| 0.0 < time.median_ms && time.median_ms <= time.p99_ms)
    );
    loader.reset_statistics();
    assert_eq!(loader.statistics().bottleneck, "No batch has been measured.");
}

#[test]
fn errors_that_a_caller_may_act_on_carry_their_facts() {
    let error = |builder: LoaderBuilder| builder.build().err().unwrap();
    let twice = star_loader().nodes(vec![NodeId(7), NodeId(7)]);
    assert_matches!(error(twice), Error::RepeatedSeed(NodeId(7)));
    assert_matches!(error(star_loader().nodes(vec![])), Error::NoSeeds);
    let too_large = star_loader().batch_size(102).drop_last(true);
    assert_matches!(error(too_large), Error::BatchSize { size: 102, items: 101 });
    let state = star_loader().seed(1).build().unwrap().state();
    assert_matches!(star_loader().build().unwrap().restore(&state), Err(Error::ForeignState));
}
