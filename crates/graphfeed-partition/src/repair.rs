//! Moves as few nodes as it takes to bring every part's size into range, in near-linear time.

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::{load::size_range, tally::Tally, weighted::Weighted};

pub(crate) fn repair(graph: &Weighted, assignment: &mut [u32], parts: usize) {
    let (smallest, largest) = size_range(graph.vertices(), parts);
    let mut sizes = vec![0; parts];
    for &part in &*assignment {
        sizes[part as usize] += 1;
    }
    if sizes.iter().all(|size| (smallest..=largest).contains(size)) {
        return;
    }
    let mut state = Parts { graph, assignment, sizes };
    state.grow_to(smallest);
    state.shrink_to(largest);
}

struct Parts<'a> {
    graph: &'a Weighted<'a>,
    assignment: &'a mut [u32],
    sizes: Vec<usize>,
}

impl Parts<'_> {
    fn part_of(&self, node: usize) -> usize {
        self.assignment[node] as usize
    }

    fn size_around(&self, node: usize) -> usize {
        self.sizes[self.part_of(node)]
    }

    fn reassign(&mut self, node: usize, part: usize) {
        self.sizes[self.assignment[node] as usize] -= 1;
        self.sizes[part] += 1;
        self.assignment[node] = part as u32;
    }

    /// All nodes, those with the fewest edges inside their part first.
    fn loosest_first(&self) -> impl Iterator<Item = usize> + use<> {
        let inner_weight = |node| {
            let (part, mut sum) = (self.part_of(node), 0.0);
            self.graph.for_edges(node, |other, weight| {
                sum += weight * f32::from(self.part_of(other) == part);
            });
            // Positive floats order as their bits do.
            sum.to_bits()
        };
        let nodes = (0..self.graph.vertices()).into_par_iter();
        let mut keyed: Vec<_> = nodes.map(|node| (inner_weight(node), node as u32)).collect();
        keyed.par_sort_unstable();
        keyed.into_iter().map(|(_, node)| node as usize)
    }

    /// Grows each small part breadth first, into parts that can spare a node.
    fn grow_to(&mut self, smallest: usize) {
        let graph = self.graph;
        let mut frontiers = vec![VecDeque::new(); self.sizes.len()];
        for node in (0..graph.vertices()).filter(|&node| self.size_around(node) < smallest) {
            frontiers[self.part_of(node)].push_back(node);
        }
        // A part that cannot spare a node now never can, so one pass over these is enough.
        let mut loose = self.loosest_first();
        for (part, mut frontier) in frontiers.into_iter().enumerate() {
            while self.sizes[part] < smallest {
                let Some(member) = frontier.pop_front() else {
                    let node = loose.find(|&node| self.size_around(node) > smallest);
                    let node = node.expect("while a part is below the mean, another is above it");
                    self.reassign(node, part);
                    frontier.push_back(node);
                    continue;
                };
                graph.for_edges(member, |node, _| {
                    if self.sizes[part] < smallest && self.size_around(node) > smallest {
                        self.reassign(node, part);
                        frontier.push_back(node);
                    }
                });
            }
        }
    }

    /// Sends the loosest nodes of each large part to the part with room that they are most tied to.
    fn shrink_to(&mut self, largest: usize) {
        let (mut tally, mut first_with_room) = (Tally::default(), 0);
        for node in self.loosest_first() {
            if self.size_around(node) <= largest {
                continue;
            }
            let ties = tally.of(self.graph, node, self.assignment, self.sizes.len());
            let with_room = ties.filter(|&(part, _)| self.sizes[part as usize] < largest);
            let best = with_room.max_by(|a, b| a.1.total_cmp(&b.1));
            while self.sizes[first_with_room] >= largest {
                first_with_room += 1;
            }
            self.reassign(node, best.map_or(first_with_room, |(part, _)| part as usize));
        }
    }
}
