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
    sweep::{Mover, in_pool, scatter, sweep},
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
const TASK_VERTICES: usize = 4096;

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

#[derive(Clone, Copy)]
enum Way {
    Leaving,
    Arriving,
}

/// The sign that each [`Way`] gives a load.
const SIGNS: [f32; 2] = [-1.0, 1.0];

struct Plan {
    outlook: Outlook,
    /// Where to go, and the weight of the edges that lead there.
    target: Option<(u32, f32)>,
}

struct Refiner<'a> {
    graph: &'a Weighted<'a>,
    blocks: &'a mut [u32],
    fills: Vec<Fill>,
    /// How each block's penalty changes if one plain node leaves or arrives. Working that out for
    /// each edge would be most of the time on the input graph.
    node_costs: Vec<[f32; 2]>,
    outlooks: Vec<Outlook>,
    /// The emptiest quarter of the blocks in each lane. Any vertex may go there, without an edge.
    roomy: Vec<u32>,
    /// See [`Fill::penalty`].
    knee: f32,
    /// What a part should hold, to tell which lanes count.
    mean: Load,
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
        node_costs: vec![[0.0; 2]; goal.parts],
        fills,
        mean: goal.mean,
        outlooks: vec![Outlook { drift: f32::INFINITY, ..Outlook::default() }; vertices],
        roomy: Vec::new(),
        mean_weight: total_weight / graph.edges().max(1) as f32,
        price: 0.0,
        heat: 0.0,
        key,
        cut_change: 0.0,
    };
    names.iter().for_each(|&block| refiner.update_node_costs(block));
    let start_penalty = refiner.penalty(&names);

    let (mut first_price, mut last_price) = PRICES;
    if is_coarse {
        last_price /= 2.0;
    }
    if goal.mean.has_others() {
        // No repair follows for these, and single moves cannot win back much of their balance.
        (first_price, last_price) = (8.0 * first_price, 4.0 * last_price);
    }
    let budget = PASSES * (work as f32).sqrt() * (graph.size() as f32).sqrt();
    let (mut progress, mut closing) = (0.0f32, 0);
    in_pool(|| {
        while closing < CLOSING_ROUNDS {
            refiner.price =
                weight_per_node * first_price * (last_price / first_price).powf(progress);
            refiner.heat = HEAT * (1.0 - progress);
            let visits = refiner.round(&names);
            closing += usize::from(progress == 1.0);
            let step = (visits as f32 / budget).max(1.0 / ROUNDS);
            progress = (progress + step).min(1.0);
        }
    });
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
        self.roomy.clear();
        for lane in self.mean.used_lanes() {
            let over = |block: u32| self.fills[block as usize].over.0[lane];
            let mut names = names.to_vec();
            names.sort_by(|&a, &b| over(a).total_cmp(&over(b)));
            self.roomy.extend(&names[..names.len().div_ceil(4)]);
        }

        let restless = self.restless();
        let order = scatter(&restless, !self.key, 1, |_| 0);
        sweep(self.graph, &order, self);
        restless.iter().map(|&vertex| self.graph.degree(vertex as usize) + 1).sum()
    }

    /// The vertices that may want to move, ascending.
    fn restless(&self) -> Vec<u32> {
        let vertices = self.graph.vertices();
        let task = |start: usize| {
            // Without a branch, which could not be predicted.
            let (mut found, mut count) = (vec![0; TASK_VERTICES], 0);
            for vertex in start..vertices.min(start + TASK_VERTICES) {
                found[count] = vertex as u32;
                count += usize::from(self.may_move(vertex));
            }
            found.truncate(count);
            found
        };
        (0..vertices).into_par_iter().step_by(TASK_VERTICES).map(task).collect::<Vec<_>>().concat()
    }

    /// This round's random choices for a vertex: the loss that it accepts, and a block with room.
    #[inline(always)]
    fn draw(&self, vertex: usize, own: f32) -> (f32, u32) {
        let bits = random::value_at(self.key, vertex as u64);
        let uniform = f32::from(bits as u16) / 65536.0;
        let roomy = self.roomy[(((bits >> 32) * self.roomy.len() as u64) >> 32) as usize];
        // The loss scales as chance does in the weight that a vertex has to its own block.
        (self.heat * uniform * uniform * (own * self.mean_weight).sqrt(), roomy)
    }

    #[inline]
    fn add(&mut self, block: u32, load: Load) {
        self.fills[block as usize].over += load;
        self.update_node_costs(block);
    }

    #[inline]
    fn update_node_costs(&mut self, block: u32) {
        let fill = self.fills[block as usize];
        self.node_costs[block as usize] =
            SIGNS.map(|sign| fill.cost_of(Load::NODE * sign, self.knee));
    }

    #[inline(always)]
    fn cost_of(&self, vertex: usize, way: Way, block: u32) -> f32 {
        let change = match self.graph.loads.get(vertex) {
            None => self.node_costs[block as usize][way as usize],
            Some(&load) => {
                self.fills[block as usize].cost_of(load * SIGNS[way as usize], self.knee)
            }
        };
        self.price * change
    }

    /// The least that a move must be worth at its target, for the vertex to make it.
    #[inline(always)]
    fn worth_of_staying(&self, vertex: usize, own: f32) -> f32 {
        let leaving = self.cost_of(vertex, Way::Leaving, self.blocks[vertex]);
        own + leaving - self.draw(vertex, own).0
    }

    #[inline]
    fn may_move(&self, vertex: usize) -> bool {
        let Outlook { own, rival, drift } = self.outlooks[vertex];
        let bar = self.worth_of_staying(vertex, own) - drift;
        let arriving = |block| self.cost_of(vertex, Way::Arriving, block);
        let roomy = self.draw(vertex, own).1;
        // A rival that is full counts as free, because the runner-up may be.
        (rival.1 - arriving(rival.0).min(0.0)).max(-arriving(roomy)) > bar
    }
}

impl Mover for Refiner<'_> {
    type Plan = Plan;

    #[inline]
    fn plan(&self, vertex: usize, tally: &mut Tally) -> Option<Plan> {
        let block = self.blocks[vertex];
        let mut outlook = Outlook { rival: (block, 0.0), ..Outlook::default() };
        let (mut target, mut best) = (None, f32::NEG_INFINITY);
        let mut consider = |other: u32, weight: f32| {
            let worth = weight - self.cost_of(vertex, Way::Arriving, other);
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
        let arriving = self.cost_of(vertex, Way::Arriving, to);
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
        self.add(from, load * -1.0);
        self.add(to, load);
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
