//! What is balanced, and what it costs to be out of balance.

use std::{
    array,
    ops::{Add, AddAssign, Mul, Sub},
};

/// Part sizes stay within these percentages of the mean. The upper one is METIS's default.
const SMALLEST_PERCENT: u64 = 96;
const LARGEST_PERCENT: u64 = 103;
/// Training nodes and edges are steered to within this share of their mean.
const OTHER_TOLERANCE: f32 = 0.05;

/// Amounts of nodes, of training nodes and of edges, in that order.
///
/// The last two are scaled to 1 for the mean node, and are 0 where they are not to be balanced.
/// The fourth lane is always 0; it makes a load one vector register.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load(pub [f32; 4]);

impl Load {
    pub const NODE: Self = Self([1.0, 0.0, 0.0, 0.0]);

    #[inline]
    pub fn nodes(self) -> f32 {
        self.0[0]
    }

    /// Whether it holds more than nodes.
    pub fn has_others(self) -> bool {
        self.used_lanes().any(|lane| lane > 0)
    }

    /// The lanes that hold anything.
    pub fn used_lanes(self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&lane| self.0[lane] > 0.0)
    }

    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self(array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }
}

impl Add for Load {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Load {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul<f32> for Load {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f32) -> Self {
        Self(self.0.map(|lane| lane * factor))
    }
}

impl AddAssign for Load {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// A sum of many loads. In `f32`, it would stop growing at 2^24 nodes.
#[derive(Clone, Copy, Default)]
pub(crate) struct LoadSum([f64; 4]);

impl AddAssign<Load> for LoadSum {
    #[inline]
    fn add_assign(&mut self, load: Load) {
        self.0 = array::from_fn(|lane| self.0[lane] + f64::from(load.0[lane]));
    }
}

impl From<LoadSum> for Load {
    fn from(sum: LoadSum) -> Self {
        Self(sum.0.map(|lane| lane as f32))
    }
}

/// The fewest and the most nodes that a part may hold.
pub(crate) fn size_range(nodes: usize, parts: usize) -> (usize, usize) {
    let (nodes, parts) = (nodes as u64, parts as u64);
    let smallest = (nodes * SMALLEST_PERCENT).div_ceil(100 * parts).min(nodes / parts);
    let largest = (nodes * LARGEST_PERCENT / (100 * parts)).max(nodes.div_ceil(parts));
    (smallest as usize, largest as usize)
}

/// What each finished part should hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    pub nodes: usize,
    pub parts: usize,
    pub mean: Load,
    /// The middle of the allowed range, less the mean.
    shift: Load,
    /// Half the width of the allowed range.
    slack: Load,
}

impl Goal {
    /// `grain` is the least by which a part's load can change.
    pub fn new(nodes: usize, total: Load, grain: Load, parts: usize) -> Self {
        let mean = total * (1.0 / parts as f32);
        let (smallest, largest) = size_range(nodes, parts);
        let shift = Load::NODE * ((smallest + largest) as f32 / 2.0 - mean.nodes());
        // Just under one grain admits the whole amounts next to the mean, and no others.
        let mut slack = (mean * OTHER_TOLERANCE).zip(grain * 0.99, f32::max);
        slack.0[0] = (largest - smallest) as f32 / 2.0;
        Self { nodes, parts, mean, shift, slack }
    }

    /// How a block that holds `load`, and is to become `quota` parts, stands.
    pub fn fill(&self, load: Load, quota: u32) -> Fill {
        let over = load - self.mean * quota as f32 - self.shift;
        Fill { over, slack: self.slack(quota) }
    }

    /// Grows more slowly than the quota, so that later splits are left some of it.
    pub fn slack(&self, quota: u32) -> Load {
        self.slack * (quota as f32).sqrt()
    }
}

/// How full a block is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fill {
    /// The block's load, less the middle of its allowed range.
    pub over: Load,
    /// How far `over` may be from 0 at no cost.
    pub slack: Load,
}

impl Fill {
    /// Rises in step with the load outside the allowed range, and faster once that passes `knee`.
    #[inline]
    pub fn penalty(self, knee: f32) -> f32 {
        let excess = self.over.zip(self.slack, |over, slack| (over.abs() - slack).max(0.0));
        excess.0.iter().map(|excess| excess + excess * excess / knee).sum()
    }

    /// How the penalty changes if `load` is added.
    #[inline]
    pub fn cost_of(self, load: Load, knee: f32) -> f32 {
        Self { over: self.over + load, ..self }.penalty(knee) - self.penalty(knee)
    }
}
