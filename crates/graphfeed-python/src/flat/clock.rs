//! Integer times as floats in exactly the same order.

use rayon::prelude::*;

/// From here on, some integers share a float.
const FIRST_INEXACT: u64 = 1 << f64::MANTISSA_DIGITS;

pub enum Clock {
    /// Every time of the graph is a float.
    Exact,
    /// The graph's distinct times, such as nanosecond stamps. Each stands for its rank.
    Ranks(Vec<i64>),
}

impl Clock {
    pub fn new<'a>(times: impl Iterator<Item = &'a i64> + Clone) -> Self {
        if times.clone().all(|time| time.unsigned_abs() < FIRST_INEXACT) {
            return Self::Exact;
        }
        let mut distinct: Vec<_> = times.copied().collect();
        distinct.par_sort_unstable();
        distinct.dedup();
        distinct.shrink_to_fit();
        Self::Ranks(distinct)
    }

    /// A float that compares with those of the graph's times as `time` does with them.
    pub fn float(&self, time: i64) -> f64 {
        match self {
            Self::Exact => time as f64,
            Self::Ranks(distinct) => match distinct.binary_search(&time) {
                Ok(rank) => rank as f64,
                Err(later) => later as f64 - 0.5,
            },
        }
    }

    pub fn floats(&self, times: &[i64]) -> Vec<f64> {
        times.iter().map(|&time| self.float(time)).collect()
    }
}
