//! Exactly unbiased draws, at a cost that follows the number drawn and not the number to choose from.
//!
//! Choices are edge positions: each function takes a range of them, and appends to `out`.

use std::{collections::HashSet, hint::select_unpredictable, ops::Range};

use graphfeed_graph::{Relation, memory, random::Rng};
use rand::{Rng as _, RngExt};

use crate::{Error, Result};

/// Up to here, scanning the picks so far is faster than hashing them.
const MOST_SCANNED_PICKS: usize = 256;
/// A few draws read most cache lines of a row this long, but few of a longer one.
const MOST_PREFETCHED: usize = 128;
/// Below this share of a row's weight, rounding in its running sums would show.
const LEAST_SHARE_LEFT: f64 = 1e-6;

/// A uniform number below `bound`, which must not be 0 (Lemire's method).
#[inline(always)]
pub fn below(rng: &mut Rng, bound: u64) -> u64 {
    loop {
        let product = u128::from(rng.next_u64()) * u128::from(bound);
        let low = product as u64;
        if low >= bound || low >= bound.wrapping_neg() % bound {
            return (product >> 64) as u64;
        }
    }
}

/// `count` uniform draws with replacement; none from an empty range.
#[inline]
pub fn repeated(rng: &mut Rng, range: Range<u64>, count: usize, out: &mut Vec<u64>) {
    if !range.is_empty() {
        out.extend((0..count).map(|_| range.start + below(rng, range.end - range.start)));
    }
}

/// A uniform subset of `count`, or all if there are no more (Floyd's method). Its order is not uniform.
#[inline(always)]
pub fn distinct(rng: &mut Rng, range: Range<u64>, count: usize, out: &mut Vec<u64>) {
    if range.end - range.start <= count as u64 {
        return out.extend(range);
    }
    let (first, choices) = (out.len(), range.end - range.start);
    if choices <= 64 {
        let mut taken = 0u64;
        return floyd(rng, range, count, out, |drawn, last| {
            let pick = select_unpredictable(taken >> (drawn % 64) & 1 == 1, last, drawn);
            taken |= 1 << (pick % 64);
            pick
        });
    }
    if count > MOST_SCANNED_PICKS {
        let mut taken = HashSet::with_capacity(count);
        return floyd(rng, range, count, out, |drawn, last| {
            if !taken.insert(drawn) && taken.insert(last) { last } else { drawn }
        });
    }
    // A long row seldom gives a repeat, and bits for the draws modulo 512 rule most of them out.
    let (mut bits, mut may_repeat) = ([0u64; 8], false);
    floyd(rng, range.clone(), count, out, |drawn, _| {
        let (word, bit) = (&mut bits[drawn as usize / 64 % 8], 1 << (drawn % 64));
        may_repeat |= *word & bit != 0;
        *word |= bit;
        drawn
    });
    if may_repeat {
        let picks = &mut out[first..];
        for (index, last) in (range.end - count as u64..range.end).enumerate() {
            let drawn = picks[index];
            picks[index] = select_unpredictable(picks[..index].contains(&drawn), last, drawn);
        }
    }
}

/// Draws from ever longer starts of `range`. `settle` takes a draw and the last choice it had, both
/// counted from the start, and returns the latter if the former is taken.
#[inline(always)]
fn floyd(
    rng: &mut Rng,
    range: Range<u64>,
    count: usize,
    out: &mut Vec<u64>,
    mut settle: impl FnMut(u64, u64) -> u64,
) {
    // A copy of the generator stays in registers.
    let (mut own_rng, choices) = (rng.clone(), range.end - range.start);
    for last in choices - count as u64..choices {
        let drawn = below(&mut own_rng, last + 1);
        out.push(range.start.wrapping_add(settle(drawn, last)));
    }
    *rng = own_rng;
}

pub(crate) fn weights_of(relation: &Relation) -> Result<&[f32]> {
    relation.weights().ok_or_else(|| Error::NoWeights(relation.name().into()))
}

/// Weights with their running sums within each row, for draws in proportion to them.
///
/// A weight of 0 is never drawn. The table takes 12 bytes an entry.
pub struct WeightTable {
    weights: Vec<f32>,
    sums: Vec<f64>,
}

impl WeightTable {
    /// Row `i` is `weights[offsets[i]..offsets[i + 1]]`. Weights must be finite and not negative.
    pub fn new(offsets: &[u64], weights: Vec<f32>) -> Result<Self> {
        if let Some(bad) = weights.iter().find(|weight| !(weight.is_finite() && **weight >= 0.0)) {
            return Err(Error::Invalid(format!(
                "cannot draw by the weight {bad}: it must be 0 or more"
            )));
        }
        let mut sums = memory::zeroed(weights.len());
        for &[start, end] in offsets.array_windows() {
            let mut sum = 0.0;
            for position in start as usize..end as usize {
                sum += f64::from(weights[position]);
                sums[position] = sum;
            }
        }
        Ok(Self { weights, sums })
    }

    /// Each entry's weight plus those before it in its row.
    pub(crate) fn sums(&self) -> &[f64] {
        &self.sums
    }

    /// Starts loading a row that is about to be drawn from. Of a long one, only its ends.
    #[inline]
    pub(crate) fn prefetch(&self, row: Range<usize>) {
        let head = row.start..row.end.min(row.start + MOST_PREFETCHED);
        memory::prefetch_all(&self.sums[head.clone()]);
        memory::prefetch_all(&self.weights[head]);
        memory::prefetch(&self.sums, row.end.wrapping_sub(1));
    }

    /// One draw from a whole row; `None` if it has no weight.
    #[inline]
    pub fn one(&self, rng: &mut Rng, row: Range<u64>) -> Option<u64> {
        let sums = &self.sums[row.start as usize..row.end as usize];
        let total = *sums.last().filter(|&&total| total > 0.0)?;
        let point = (rng.random::<f64>() * total).min(total.next_down());
        Some(row.start + sums.partition_point(|&sum| sum <= point) as u64)
    }

    /// `count` draws with replacement from a whole row.
    pub fn repeated(&self, rng: &mut Rng, row: Range<u64>, count: usize, out: &mut Vec<u64>) {
        out.extend((0..count).map_while(|_| self.one(rng, row.clone())));
    }

    /// Draws from a whole row one after another, each in proportion to the weights still left,
    /// until there are `count` or no weight is left. The picks come in no particular order.
    pub fn distinct(&self, rng: &mut Rng, row: Range<u64>, count: usize, out: &mut Vec<u64>) {
        self.distinct_without(rng, row, &[], count, out)
    }

    /// As [`distinct`](Self::distinct), as if the ascending positions `hidden` weighed nothing.
    #[inline]
    pub(crate) fn distinct_without(
        &self,
        rng: &mut Rng,
        row: Range<u64>,
        hidden: &[u64],
        count: usize,
        out: &mut Vec<u64>,
    ) {
        let first = out.len();
        let weight = |position: u64| f64::from(self.weights[position as usize]);
        let is_shown = |position: &u64| hidden.binary_search(position).is_err();
        if row.end - row.start <= (count + hidden.len()) as u64 {
            return out.extend(row.filter(|at| weight(*at) > 0.0 && is_shown(at)));
        }
        let sums = &self.sums[row.start as usize..row.end as usize];
        let total = sums[sums.len() - 1];
        // Hidden positions count as taken until the end.
        out.extend_from_slice(hidden);
        let (start, mut left) =
            (out.len(), total - hidden.iter().map(|&at| weight(at)).sum::<f64>());
        // Each draw is a point in the weight that is left, moved past the intervals already taken.
        while out.len() - start < count.min(MOST_SCANNED_PICKS) && left > total * LEAST_SHARE_LEFT {
            let mut point = rng.random::<f64>() * left;
            for &taken in &out[first..] {
                if point >= self.sums[taken as usize] - weight(taken) {
                    point += weight(taken);
                }
            }
            let pick = row.start + sums.partition_point(|&sum| sum <= point) as u64;
            if let (true, Err(place)) = (pick < row.end, out[first..].binary_search(&pick)) {
                out.insert(first + place, pick);
                left -= weight(pick);
            }
        }
        let missing = count - (out.len() - start);
        if missing > 0 {
            // A race of exponential clocks has the same law and needs no sums, but reads the whole row.
            let open =
                row.filter(|at| weight(*at) > 0.0 && out[first..].binary_search(at).is_err());
            let mut clocks: Vec<_> =
                open.map(|at| (-(1.0 - rng.random::<f64>()).ln() / weight(at), at)).collect();
            if missing < clocks.len() {
                clocks.select_nth_unstable_by(missing, |a, b| a.0.total_cmp(&b.0));
                clocks.truncate(missing);
            }
            out.extend(clocks.iter().map(|&(_, at)| at));
            out[first..].sort_unstable();
        }
        if !hidden.is_empty() {
            out.extract_if(first.., |at| !is_shown(at)).for_each(drop);
        }
    }
}
