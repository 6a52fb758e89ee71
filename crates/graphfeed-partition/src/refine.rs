//! Lowers the cut and evens out the blocks, by moving single vertices.
//!
//! With parts of 160 nodes, nearly every part is at a limit, and a search that respects the limits
//! is stuck at once. So imbalance is only priced. The price starts low, which lets a vertex push into
//! a full block and a looser one leave it, and rises until the blocks fit. Meanwhile a falling
//! temperature admits moves that lose a little, to get out of local minima.

use graphfeed_graph::random;
use rayon::prelude::*;

use crate::{
    load::{Fill, Goal, Load, LoadSum},
    sweep::{Mover, scatter, sweep},
    tally::Tally,
    weighted::Weighted,
};

/// The price of one node of imbalance in the first and last round, in mean weights of a node's edges.
const PRICES: (f32, f32) = (0.008, 0.5);
/// The temperature of the first round. Meshes would gain from more, sparse social graphs from less.
const HEAT: f32 = 1.05;
/// The price and temperature reach their last values in this many rounds, or fewer on a budget.
const ROUNDS: f32 = 40.0;
/// Rounds at the last price, without any heat.
const CLOSING_ROUNDS: usize = 3;
/// The budget, in passes over a graph's edges. Smaller graphs than the input get more passes.
const PASSES: f32 = 4.0;

/// Each vertex's block, and the number of parts that each block is to become.
///
/// A block is named by the first of its parts, so names that are not in use have a quota of 0.
pub(crate) struct Blocks {
    pub of: Vec<u32>,
    pub quotas: Vec<u32>,
}

/// What a vertex saw when it last looked around, to tell cheaply whether it should look again.
#[derive(Clone, Copy, Default)]
struct Outlook {
    /// The weight of its edges into its own block.
    own: f32,
    /// The other block that it has most weight to, and that weight.
    rival: (u32, f32),
    /// The most by which its neighbours' moves since then can have favoured leaving.
    drift: f32,
}

struct Plan {
    outlook: Outlook,
    /// Where to go, and the weight of the edges that lead there.
    target: Option<(u32, f32)>,
}

struct Refiner<'a> {
    graph: &'a Weighted<'a>,
    blocks: &'a mut [u32],
    fills: Vec<Fill>,
    outlooks: Vec<Outlook>,
    /// The emptiest quarter of the blocks, which any vertex may go to though it has no edge there.
    roomy: Vec<u32>,
    /// See [`Fill::penalty`].
    knee: f32,
    mean_weight: f32,
    price: f32,
    heat: f32,
    key: u64,
    cut_change: f64,
}

/// `work` is the size of the whole job, in edges. Blocks that it would make worse are left alone.
pub(crate) fn refine(graph: &Weighted, blocks: &mut Blocks, goal: &Goal, work: usize, key: u64) {
    let vertices = graph.vertices();
    // On a coarse graph, balance is only as fine as the vertices, and is finished later.
    let is_coarse = vertices < goal.nodes;
    let grain = goal.mean * (0.5 * f32::from(is_coarse) * goal.parts as f32 / vertices as f32);
    let mut loads = vec![LoadSum::default(); goal.parts];
    for (vertex, &block) in blocks.of.iter().enumerate() {
        loads[block as usize] += graph.load(vertex);
    }
    let fill = |(&load, &quota): (&LoadSum, &u32)| {
        let fill = goal.fill(load.into(), quota);
        Fill { slack: fill.slack.zip(grain, f32::max), ..fill }
    };
    let fills: Vec<_> = loads.iter().zip(&blocks.quotas).map(fill).collect();
    let names: Vec<_> = (0..goal.parts as u32).filter(|&b| blocks.quotas[b as usize] > 0).collect();

    let total_weight = graph.total_weight().max(1.0);
    let weight_per_node = total_weight / goal.nodes as f32;
    let start = blocks.of.clone();
    let mut refiner = Refiner {
        graph,
        blocks: &mut blocks.of,
        knee: 2.0 * fills[0].slack.nodes().max(1.0),
        fills,
        outlooks: vec![Outlook { drift: f32::INFINITY, ..Outlook::default() }; vertices],
        roomy: Vec::new(),
        mean_weight: total_weight / graph.edges().max(1) as f32,
        price: 0.0,
        heat: 0.0,
        key,
        cut_change: 0.0,
    };
    let start_penalty = refiner.penalty(&names);

    let (first_price, mut last_price) = PRICES;
    if is_coarse {
        last_price /= 2.0;
    }
    if goal.has_others() {
        // No repair follows for these, so the price alone must bring them into range.
        last_price *= 8.0;
    }
    let budget = PASSES * (work as f32).sqrt() * (graph.size() as f32).sqrt();
    let (mut progress, mut closing) = (0.0f32, 0);
    while closing < CLOSING_ROUNDS {
        refiner.price = weight_per_node * first_price * (last_price / first_price).powf(progress);
        refiner.heat = HEAT * (1.0 - progress);
        let visits = refiner.round(&names);
        closing += usize::from(progress == 1.0);
        let step = (visits as f32 / budget).max(1.0 / ROUNDS);
        progress = (progress + step).min(1.0);
    }
    let penalty_change = refiner.penalty(&names) - start_penalty;
    if refiner.cut_change + f64::from(refiner.price) * penalty_change > 0.0 {
        blocks.of = start;
    }
}

impl Refiner<'_> {
    fn penalty(&self, names: &[u32]) -> f64 {
        names.iter().map(|&block| f64::from(self.fills[block as usize].penalty(self.knee))).sum()
    }

    /// Returns the number of edges that it looked at.
    fn round(&mut self, names: &[u32]) -> usize {
        self.key = random::value_at(self.key, u64::MAX);
        self.roomy = names.to_vec();
        self.roomy.sort_by(|&a, &b| {
            let over = |block: u32| self.fills[block as usize].over.0.iter().sum::<f32>();
            over(a).total_cmp(&over(b))
        });
        self.roomy.truncate(names.len().div_ceil(4));

        let all = (0..self.graph.vertices() as u32).into_par_iter().with_min_len(4096);
        let restless: Vec<_> = all.filter(|&vertex| self.may_move(vertex as usize)).collect();
        let order = scatter(&restless, !self.key, 1, |_| 0);
        sweep(self.graph, &order, self);
        restless.iter().map(|&vertex| self.graph.degree(vertex as usize) + 1).sum()
    }

    /// This round's random choices for a vertex: the loss that it accepts, and a block with room.
    #[inline]
    fn draw(&self, vertex: usize, own: f32) -> (f32, u32) {
        let bits = random::value_at(self.key, vertex as u64);
        let uniform = f32::from(bits as u16) / 65536.0;
        let roomy = self.roomy[(((bits >> 32) * self.roomy.len() as u64) >> 32) as usize];
        // The loss scales as chance does in the weight that a vertex has to its own block.
        (self.heat * uniform * uniform * (own * self.mean_weight).sqrt(), roomy)
    }

    #[inline]
    fn cost_of(&self, block: u32, load: Load) -> f32 {
        self.price * self.fills[block as usize].cost_of(load, self.knee)
    }

    /// The least that a move must be worth at its target, for the vertex to make it.
    #[inline]
    fn worth_of_staying(&self, vertex: usize, own: f32) -> f32 {
        let leaving = self.cost_of(self.blocks[vertex], self.graph.load(vertex) * -1.0);
        own + leaving - self.draw(vertex, own).0
    }

    #[inline]
    fn may_move(&self, vertex: usize) -> bool {
        let Outlook { own, rival, drift } = self.outlooks[vertex];
        let (load, bar) = (self.graph.load(vertex), self.worth_of_staying(vertex, own) - drift);
        let roomy = self.draw(vertex, own).1;
        // A rival that is full counts as free, because the runner-up may be.
        rival.1 - self.cost_of(rival.0, load).min(0.0) > bar || -self.cost_of(roomy, load) > bar
    }
}

impl Mover for Refiner<'_> {
    type Plan = Plan;

    #[inline]
    fn plan(&self, vertex: usize, tally: &mut Tally) -> Option<Plan> {
        let (block, load) = (self.blocks[vertex], self.graph.load(vertex));
        let mut outlook = Outlook { rival: (block, 0.0), ..Outlook::default() };
        let (mut target, mut best) = (None, f32::NEG_INFINITY);
        let mut consider = |other: u32, weight: f32| {
            let worth = weight - self.cost_of(other, load);
            if worth > best {
                (target, best) = (Some((other, weight)), worth);
            }
        };
        for (other, weight) in tally.of(self.graph, vertex, self.blocks, self.fills.len()) {
            if other == block {
                outlook.own = weight;
                continue;
            }
            if weight > outlook.rival.1 {
                outlook.rival = (other, weight);
            }
            consider(other, weight);
        }
        let roomy = self.draw(vertex, outlook.own).1;
        if roomy != block {
            consider(roomy, 0.0);
        }
        let target = target.filter(|_| best > self.worth_of_staying(vertex, outlook.own));
        Some(Plan { outlook, target })
    }

    #[inline]
    fn apply(&mut self, vertex: usize, Plan { outlook, target }: Plan) {
        self.outlooks[vertex] = outlook;
        let Some((to, planned)) = target else { return };
        let (from, load) = (self.blocks[vertex], self.graph.load(vertex));
        let arriving = self.cost_of(to, load);
        if planned - arriving <= self.worth_of_staying(vertex, outlook.own) {
            return;
        }
        // Neighbours may have moved since the plan was made.
        let (mut own, mut there) = (0.0, 0.0);
        self.graph.for_edges(vertex, |other, weight| {
            let block = self.blocks[other];
            own += weight * f32::from(block == from);
            there += weight * f32::from(block == to);
        });
        if there - arriving <= self.worth_of_staying(vertex, own) {
            return;
        }
        self.blocks[vertex] = to;
        self.fills[from as usize].over -= load;
        self.fills[to as usize].over += load;
        self.cut_change += f64::from(own - there);
        self.outlooks[vertex] =
            Outlook { own: there, rival: (from, own.max(outlook.rival.1)), drift: 0.0 };
        self.graph.for_edges(vertex, |other, weight| {
            let block = self.blocks[other];
            self.outlooks[other].drift +=
                weight * f32::from(u8::from(block == from) + u8::from(block != to));
        });
    }
}
