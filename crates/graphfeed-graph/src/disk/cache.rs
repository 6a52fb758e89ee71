//! Keeps the rows that are asked for most often.
//!
//! Every request is counted, also for rows that are not kept. A row that was read from disk takes
//! the slot under a rotating hand if it has been asked for more often than that slot's row. So the
//! cache learns what this sampler and these seeds need, and a scan of all rows does not flush it.

use std::sync::{
    PoisonError, RwLock,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{
    Element, Result, RowFile,
    features::{
        file::Request,
        table::{PREFETCH_BYTES, PREFETCH_ROWS},
    },
    memory,
};

const NO_SLOT: u32 = u32::MAX;
/// For every row, its count and its slot.
const INDEX_BYTES: usize = size_of::<u16>() + size_of::<u32>();
/// With no margin, rows of equal use would keep displacing each other.
const MARGIN: u16 = 1;

pub(super) struct RowCache {
    counts: Vec<AtomicU16>,
    kept: RwLock<Kept>,
    element: Element,
    row_bytes: usize,
    capacity: usize,
}

struct Kept {
    slot_of: Vec<u32>,
    row_in: Vec<u32>,
    /// The rows as they are in the file, in words so that any element is aligned.
    values: Vec<u64>,
    hand: usize,
}

impl RowCache {
    /// A cache that takes at most `bytes`; `None` if not even one row would fit.
    pub fn new(file: &RowFile, rows: usize, bytes: usize) -> Result<Option<Self>> {
        let (element, row_bytes) = (file.element, file.row_bytes());
        let for_rows = bytes.saturating_sub(rows * INDEX_BYTES);
        let capacity = rows.min(for_rows / (row_bytes + size_of::<u32>()));
        if capacity == 0 {
            return Ok(None);
        }
        let kept = RwLock::new(Kept {
            slot_of: vec![NO_SLOT; rows],
            row_in: Vec::with_capacity(capacity),
            values: memory::try_zeroed((capacity * row_bytes).div_ceil(8))?,
            hand: 0,
        });
        let counts = (0..rows).map(|_| AtomicU16::new(0)).collect();
        Ok(Some(Self { counts, kept, element, row_bytes, capacity }))
    }

    /// Fills the requests that it can, and returns the others, still in their order.
    pub fn serve<'a, 'b>(&self, requests: &'a mut [Request<'b>]) -> &'a mut [Request<'b>] {
        let kept = self.kept.read().unwrap_or_else(PoisonError::into_inner);
        let bytes_of = |row: u32| {
            let slot = Some(kept.slot_of[row as usize]).filter(|&slot| slot != NO_SLOT)?;
            Some(&cast_slice(&kept.values)[slot as usize * self.row_bytes..][..self.row_bytes])
        };
        let mut missed = 0;
        for index in 0..requests.len() {
            if let Some(ahead) = requests.get(index + PREFETCH_ROWS).and_then(|r| bytes_of(r.0)) {
                memory::prefetch_all(&ahead[..self.row_bytes.min(PREFETCH_BYTES)]);
            }
            let row = requests[index].0;
            self.count(row);
            match bytes_of(row) {
                Some(bytes) => self.element.decode(bytes, requests[index].1),
                None => {
                    requests.swap(missed, index);
                    missed += 1;
                }
            }
        }
        &mut requests[..missed]
    }

    /// Keeps those of the rows just read that deserve it.
    pub fn offer(&self, read: &[Request]) {
        if read.is_empty() {
            return;
        }
        let kept = &mut *self.kept.write().unwrap_or_else(PoisonError::into_inner);
        let count = |row: u32| self.counts[row as usize].load(Relaxed);
        for &(row, ref values) in read {
            if kept.slot_of[row as usize] != NO_SLOT {
                continue;
            }
            let slot = if kept.row_in.len() < self.capacity {
                kept.row_in.push(row);
                kept.row_in.len() - 1
            } else {
                kept.hand = (kept.hand + 1) % self.capacity;
                let holder = kept.row_in[kept.hand];
                if count(row).saturating_sub(MARGIN) <= count(holder) {
                    continue;
                }
                (kept.slot_of[holder as usize], kept.row_in[kept.hand]) = (NO_SLOT, row);
                kept.hand
            };
            kept.slot_of[row as usize] = slot as u32;
            let bytes = &mut cast_slice_mut(&mut kept.values)[slot * self.row_bytes..];
            self.element.encode(values, &mut bytes[..self.row_bytes]);
        }
    }

    /// A count that a race loses only makes a row look a little colder.
    fn count(&self, row: u32) {
        let count = &self.counts[row as usize];
        match count.load(Relaxed).checked_add(1) {
            Some(more) => count.store(more, Relaxed),
            None => self.counts.iter().for_each(|all| all.store(all.load(Relaxed) / 2, Relaxed)),
        }
    }
}
