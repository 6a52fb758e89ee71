use std::sync::{Arc, mpsc};

use graphfeed_loader::{Loader, stages::Stage};
use graphfeed_sample::{Buffer, Subgraph};

use crate::support::star_loader;

/// Far more than other tests ask for, so that they neither take this buffer nor age it. Only its
/// first page is touched.
const WORDS: usize = 1 << 24;

/// The next buffer, whose first word counts how often its memory has been taken.
fn counted() -> Buffer<u64> {
    let mut buffer = Buffer::stale(WORDS);
    buffer[0] += 1;
    buffer
}

/// A loader, and a way to get the buffer that its next batch takes.
fn counting_loader() -> (Loader, impl Fn(&mut Loader) -> Buffer<u64>) {
    let (sender, buffers) = mpsc::channel();
    let stage = Stage::blocking("count", move |_, (subgraph,): (Arc<Subgraph>,)| {
        sender.send(counted())?;
        Ok((Arc::unwrap_or_clone(subgraph),))
    });
    let builder = star_loader().stages(|stages| _ = stages.insert_after("sample", stage));
    (builder.workers(0).prefetch(1).build().unwrap(), move |loader: &mut Loader| {
        loader.take(1).next().unwrap().unwrap();
        buffers.recv().unwrap()
    })
}

#[test]
fn a_loader_reuses_its_memory_until_it_drops() {
    let (mut first, next) = counting_loader();
    assert_eq!(next(&mut first)[0], 1);
    drop(star_loader().build().unwrap());
    assert_eq!(next(&mut first)[0], 2, "another loader's end frees nothing of this one's");

    let (mut second, next_of_second) = counting_loader();
    assert_eq!(next_of_second(&mut second)[0], 3, "idle memory is handed over");
    drop(second);
    let kept = next(&mut first);
    assert_eq!(kept[0], 1, "idle memory goes with its loader");

    drop(first);
    drop(kept);
    assert_eq!(counted()[0], 1, "a buffer that outlives its loader frees its own memory");
    assert_eq!(counted()[0], 2, "other threads reuse memory too");
}
