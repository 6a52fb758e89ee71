//! The sparse operations and their gradients. A gradient reduces over the edges grouped by source.

use burn_cubecl::cubecl::{self, prelude::*};

use super::{
    array::{Array, team_sum, vector_size},
    edges::{Edges, Groups},
    reduce::{Join, Reduction, Term},
    rows::Function,
};

/// A head is often only a few vectors wide, and 4 of them already fill a memory transaction.
const UNITS_PER_HEAD: usize = 4;

pub(super) fn product(groups: &Groups, x: &Array) -> Array {
    Reduction::default().run(groups, x)
}

impl Edges<'_> {
    pub(super) fn aggregate(&self, x: &Array, joined: bool) -> Array {
        let join = if joined { Join::Output } else { Join::None };
        Reduction { join, loop_weights: self.loop_weights(), ..Default::default() }
            .run(self.by_destination(), x)
    }

    pub(super) fn aggregate_backward(&self, gradient: &Array, joined: bool) -> Array {
        let join = if joined { Join::Gradient } else { Join::None };
        Reduction { join, loop_weights: self.loop_weights(), ..Default::default() }
            .run(self.by_source(), gradient)
    }

    pub(super) fn max(&self, x: &Array) -> Array {
        Reduction { term: Term::Largest, ..Default::default() }
            .run(&self.by_destination().unweighted(), x)
    }

    /// Sources that tie for the largest value share its gradient equally.
    pub(super) fn max_backward(&self, x: &Array, largest: &Array, gradient: &Array) -> Array {
        let ties = Reduction { compared: Some(largest), ..Default::default() }
            .run(&self.by_destination().unweighted(), x);
        let shares = gradient.all().with(Function::PerCount, ties.all());
        Reduction { compared: Some(x), shares: Some(&shares), ..Default::default() }
            .run(&self.by_source().unweighted(), largest)
    }

    pub(super) fn edge_sum(&self, sources: &Array, destinations: &Array) -> Array {
        sources.at(self.sources()).with(Function::Sum, destinations.at(self.destinations()))
    }

    /// Each source's sum of the values of its edges.
    pub(super) fn sum_by_source(&self, values: &Array) -> Array {
        product(&self.by_source().of(Some(self.source_order())), values)
    }

    pub(super) fn sum_by_destination(&self, values: &Array) -> Array {
        product(&self.by_destination().of(None), values)
    }

    pub(super) fn softmax(&self, scores: &Array) -> Array {
        let largest = Reduction { term: Term::Largest, ..Default::default() }
            .run(&self.by_destination().of(None), scores);
        let powers = scores.all().with(Function::ExpOfDifference, largest.at(self.destinations()));
        let totals = self.sum_by_destination(&powers);
        powers.all().with(Function::Quotient, totals.at(self.destinations()))
    }

    pub(super) fn softmax_backward(&self, shares: &Array, gradient: &Array) -> Array {
        let means = self.sum_by_destination(&shares.all().with(Function::Product, gradient.all()));
        let centred = gradient.all().with(Function::Difference, means.at(self.destinations()));
        shares.all().with(Function::Product, centred.all())
    }

    pub(super) fn weighted_sum(&self, x: &Array, weights: &Array) -> Array {
        Reduction { head_weights: Some(weights), ..Default::default() }
            .run(&self.by_destination().unweighted(), x)
    }

    pub(super) fn weighted_sum_to_x(&self, weights: &Array, gradient: &Array) -> Array {
        let reordered = weights.at(self.source_order()).copied();
        Reduction { head_weights: Some(&reordered), ..Default::default() }
            .run(&self.by_source().unweighted(), gradient)
    }

    pub(super) fn weighted_sum_to_weights(
        &self,
        x: &Array,
        gradient: &Array,
        heads: usize,
    ) -> Array {
        let (out, share) = (self.gpu.stale(self.host.edges(), heads), x.width / heads);
        let (vector, team) =
            (vector_size(share), self.gpu.team(out.rows * heads).min(UNITS_PER_HEAD));
        self.gpu.launch(out.rows * heads * team, |client, cubes, cube| {
            dot_of_ends::launch(
                client,
                cubes,
                cube,
                vector,
                x.arg(),
                self.sources().arg(),
                gradient.arg(),
                self.destinations().arg(),
                out.arg(),
                out.rows,
                heads,
                share / vector,
                team,
            );
        });
        out
    }
}

/// A team for each edge and head, so that all have the same work.
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn dot_of_ends<N: Size>(
    x: &[Vector<f32, N>],
    sources: &[u32],
    y: &[Vector<f32, N>],
    destinations: &[u32],
    out: &mut [f32],
    edges: usize,
    heads: usize,
    lanes: usize,
    #[comptime] team: usize,
) {
    let (place, member) = (ABSOLUTE_POS / team, ABSOLUTE_POS % team);
    let (edge, head) = (place / heads, place % heads);
    if edge < edges {
        let from = (sources[edge] as usize * heads + head) * lanes;
        let to = (destinations[edge] as usize * heads + head) * lanes;
        let mut products = Vector::<f32, N>::new(0.0f32);
        for lane in range_stepped(member, lanes, team) {
            products += x[from + lane] * y[to + lane];
        }
        let dot = team_sum(products.vector_sum(), team);
        if member == 0 {
            out[place] = dot;
        }
    }
}
