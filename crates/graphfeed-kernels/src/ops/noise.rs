//! Gives each dropout of a layer a mask of its own.
//!
//! A noise and an activation are `Copy`, so neither can count its own uses. The thread that runs the
//! layer counts them, and the n-th use hashes n into the key. The first keeps the key as it is.

use std::{
    cell::RefCell,
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::value_at;

/// Far more than the dropouts of one layer.
const MOST_COUNTS: usize = 256;
/// Where the keys of later masks and of later uses are drawn, clear of a mask's rows and tensors.
const LATER_MASKS: u64 = 1 << 62;
const LATER_USES: u64 = 1 << 61;

static SERIAL: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The latest first.
    static COUNTS: RefCell<VecDeque<(Counted, u64)>> = const { RefCell::new(VecDeque::new()) };
}

#[derive(Clone, Copy, PartialEq)]
enum Counted {
    Masks { serial: u64, key: u64 },
    Uses { key: u64 },
}

/// A sequence of independent dropout masks, which all its copies draw from in turn.
///
/// The key decides the sequence, so a run repeats exactly.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Noise {
    key: Option<u64>,
    /// Tells it from other sequences of the same key.
    serial: u64,
    is_of_layer: bool,
}

impl PartialEq for Noise {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Noise {
    /// No dropout, as in evaluation.
    pub const NONE: Self = Self { key: None, serial: 0, is_of_layer: false };

    /// The masks of a key, from the first. `GraphBatch::noise` is the usual source.
    ///
    /// An activation made from this has one mask however often it is applied, as a gradient check needs.
    pub fn new(key: u64) -> Self {
        Self { key: Some(key), ..Self::NONE }.restarted()
    }

    /// One layer's masks. An activation made from them has a new mask each time that it is applied.
    pub fn for_layer(self, layer: usize) -> Self {
        Self { key: self.key.map(|key| value_at(key, layer as u64)), is_of_layer: true, ..self }
    }

    /// The same masks, from the first again.
    pub fn restarted(self) -> Self {
        Self { serial: SERIAL.fetch_add(1, Relaxed), ..self }
    }

    /// A dropout that `drops` nothing uses up no mask.
    pub(super) fn next_key(self, drops: bool) -> Option<u64> {
        let key = self.key?;
        if !drops {
            return Some(key);
        }
        let masks = Counted::Masks { serial: self.serial, key };
        let earlier = take_count(masks).unwrap_or(0);
        set_count(masks, earlier + 1);
        let key = nth(key, earlier, LATER_MASKS);
        take_count(Counted::Uses { key });
        if self.is_of_layer {
            set_count(Counted::Uses { key }, 0);
        }
        Some(key)
    }
}

pub(super) fn key_of_next_use(key: u64) -> u64 {
    let Some(earlier) = take_count(Counted::Uses { key }) else { return key };
    set_count(Counted::Uses { key }, earlier + 1);
    nth(key, earlier, LATER_USES)
}

fn nth(key: u64, earlier: u64, start: u64) -> u64 {
    if earlier == 0 { key } else { value_at(key, start + earlier) }
}

fn take_count(of: Counted) -> Option<u64> {
    COUNTS.with_borrow_mut(|counts| {
        let place = counts.iter().position(|count| count.0 == of)?;
        counts.remove(place).map(|count| count.1)
    })
}

fn set_count(of: Counted, count: u64) {
    COUNTS.with_borrow_mut(|counts| {
        counts.truncate(MOST_COUNTS - 1);
        counts.push_front((of, count));
    });
}
