use std::{sync::Arc, time::Duration};

use graphfeed_loader::{
    Input, Size,
    stages::{Stage, Stages},
};
use graphfeed_sample::{Matrix, Subgraph};
use rand::RngExt;
use tokio::sync::{Barrier, Semaphore};

use crate::support::*;

fn pass(name: &str) -> Stage {
    Stage::blocking(name, |_, (subgraph,): (Arc<Subgraph>,)| Ok((Arc::unwrap_or_clone(subgraph),)))
}

#[test]
fn the_topology_answers_questions_and_prints() {
    let loader = star_loader().prune_for(2).build().unwrap();
    let topology = loader.topology();
    assert_eq!((topology.input().name(), topology.output().name()), ("seeds", "collate"));
    let middle: Vec<_> = topology.middle().iter().map(Stage::name).collect();
    assert_eq!(middle, ["sample", "normalize", "targets", "prune", "gather", "gather_edges"]);
    assert_eq!(topology.producers("prune").unwrap(), ["normalize", "targets"]);
    assert_eq!(topology.consumers("prune").unwrap(), ["gather", "gather_edges", "collate"]);
    assert_eq!(topology.slots("normalize", "collate").unwrap(), [(1, 4)]);
    assert_fails(topology.consumers("nope"), "no stage `nope`");
    assert!(topology.to_string().contains("prune(normalize.0, targets.0)\n"));
    assert!(topology.to_dot().contains("2 -> 7 [label=\"1:4\"];"));
}

#[test]
fn broken_topologies_are_refused() {
    let refused = |edit: fn(&mut Stages) -> &mut Stages, cause| {
        assert_fails(star_loader().stages(move |stages| _ = edit(stages)).build(), cause);
    };
    refused(
        |stages| stages.add(pass("a").reading([("b", 0)])).add(pass("b").reading([("a", 0)])),
        "cycle among the stages [a, b]",
    );
    refused(|stages| stages.add(pass("a").reading([("sample", 0)])), "dangles");
    refused(
        |stages| stages.add(pass("a").reading([("sample", 1)])),
        "`sample` has no output slot 1",
    );
    refused(|stages| stages.add(pass("a")), "has 1 input slots, but names 0");
    refused(|stages| stages.insert_after("sampel", pass("a")), "no stage `sampel`");
    refused(
        |stages| stages.insert_after("seeds", pass("a")),
        "takes graphfeed_loader::plan::items::BatchSeeds",
    );
    refused(
        |stages| stages.add(pass("sample").reading([("sample", 0)])),
        "two stages named `sample`",
    );
    refused(|stages| stages.replace(pass("a")), "no stage `a` to replace");
    refused(
        |stages| stages.add(Stage::blocking("a", |_, ()| Ok((Size::default(),)))),
        "exactly one stage",
    );
}

#[test]
fn a_users_stage_is_random_yet_repeatable_and_comes_before_the_norm() {
    let run = |workers| {
        let dropout = Stage::blocking("dropout", |mut context, (subgraph,): (Arc<Subgraph>,)| {
            let mut subgraph = Arc::unwrap_or_clone(subgraph);
            subgraph
                .edges_mut()
                .for_each(|edges| edges.retain(|_, _| context.rng.random_bool(0.5)));
            Ok((subgraph,))
        });
        all(star_loader()
            .workers(workers)
            .stages(|stages| _ = stages.insert_after("sample", dropout))
            .build()
            .unwrap()
            .epoch(0))
    };
    let edges = |batches: &[graphfeed_loader::Batch]| {
        batches.iter().map(|batch| batch.sampled.edges as f64).sum::<f64>()
    };
    assert_eq!(run(0), run(3));
    assert!(
        (edges(&run(0)) / edges(&all(star_loader().build().unwrap().epoch(0))) - 0.5).abs() < 0.1
    );
    for edges in run(0).iter().map(|batch| batch.subgraph.blocks()[0].edges()) {
        let total = |range: std::ops::Range<usize>| edges.edge_weights()[range].iter().sum::<f32>();
        assert!(
            edges
                .ranges()
                .filter(|range| !range.is_empty())
                .all(|range| (total(range) - 1.0).abs() < 1e-6)
        );
    }
}

/// Each wait below ends only if other work goes on meanwhile, on a single worker.
#[test]
fn async_stages_overlap_other_batches_and_independent_stages() {
    without_stalling(async {
        let (four_batches, edges_done) = (Arc::new(Barrier::new(4)), Arc::new(Semaphore::new(0)));
        let signal = edges_done.clone();
        let callers = tokio::runtime::Handle::current().id();
        let gather =
            Stage::asynchronous("gather", move |context, (subgraph,): (Arc<Subgraph>,)| {
                let (four_batches, edges_done) = (four_batches.clone(), edges_done.clone());
                async move {
                    assert_eq!(tokio::runtime::Handle::current().id(), callers);
                    edges_done.acquire().await?.forget();
                    if (1..5).contains(&context.position.step) {
                        four_batches.wait().await;
                    }
                    tokio::time::sleep(Duration::ZERO).await;
                    Ok((Input::Rows(vec![Matrix::zeros(subgraph.node_count(), 7)]),))
                }
            });
        let gather_edges = Stage::blocking("gather_edges", move |_, (_,): (Arc<Subgraph>,)| {
            signal.add_permits(1);
            Ok((Vec::<Vec<Matrix>>::new(),))
        });
        let builder = star_loader()
            .workers(1)
            .prefetch(4)
            .stages(|stages| _ = stages.replace(gather).replace(gather_edges));
        let mode = Mode { workers: 1, async_stage: true, stream: true };
        for batch in mode.read(builder.build().unwrap().epoch(0), 99).await {
            assert_eq!(batch.unwrap().input.matrix().unwrap().shape()[1], 7);
        }
    });
}
