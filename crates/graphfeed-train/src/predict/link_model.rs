//! A saved link model, set up for the relations that it predicts.

use graphfeed_burn::Decoder;
use graphfeed_graph::NodeSet;
use graphfeed_sample::Links;

use crate::{
    Error, Gnn, Job, Ranks, Result, SavedRun, ensure,
    inference::{Destinations, links::dataset_of},
};

/// At least one relation, as the model sees it.
pub(crate) struct LinkModel(pub Vec<Destinations>);

impl LinkModel {
    /// `model` sees every edge of `job`'s data or, if links have times, those before `time`.
    pub fn new(run: &SavedRun, job: &Job, model: &Gnn, time: Option<f64>) -> Result<Self> {
        ensure!(run.predicts_links(), "the run predicts classes, not links");
        let links = job.unsplit_links()?;
        let time = query_time(&links, time)?;
        run.check_timed(time.is_some())?;
        let sampler = job.sampler_for(&dataset_of(&links, links.ends()[0])?, time.is_some())?;
        let (input, seed) = (run.input()?, job.config().seed);
        let of = |links, decoder| {
            let (input, sampler, ranks) = (input.clone(), sampler.clone(), Ranks::default());
            Destinations { links, time, input, sampler, seed, ranks, decoder }
        };
        let Some(decoder) = model.decoder() else {
            ensure!(
                Some(Decoder::for_links(&links) == Decoder::Directed) == run.description.directed,
                "the data's links must be directed if the run's were, and else undirected"
            );
            return Ok(Self(vec![of(links, None)]));
        };
        let relations = run.description.schema.scored_relations().iter().zip(0..);
        let each = relations.map(|(&index, place)| {
            Ok(of(Links::empty(links.graph(), index, Some(&[]))?, Some((decoder.clone(), place))))
        });
        each.collect::<Result<_>>().map(Self)
    }

    /// The relation of this name, which may be left out if there is only one.
    pub fn relation(&self, name: Option<&str>) -> Result<&Destinations> {
        let names = || self.0.iter().map(|one| one.links.relation().name());
        let place = match name {
            Some(name) => names().position(|own| own == name),
            None => (self.0.len() == 1).then_some(0),
        };
        place.map(|place| &self.0[place]).ok_or_else(|| {
            let names = Vec::from_iter(names()).join(", ");
            Error::Invalid(format!(
                "name a relation that the run predicts, as `--relation` does: one of [{names}]"
            ))
        })
    }
}

/// `asked`, or else just after everything in the graph; `None` if the links have no times.
fn query_time(links: &Links, asked: Option<f64>) -> Result<Option<f64>> {
    let (graph, name) = (links.graph(), links.relation().name());
    if links.relation().times().is_none() {
        ensure!(asked.is_none(), "a query time was given, but relation `{name}` has no times");
        return Ok(None);
    }
    ensure!(asked.is_none_or(f64::is_finite), "the query time must be a finite number");
    // A time in another unit than the data's usually lands here.
    let first = links.relation().times().into_iter().flatten().copied().fold(f64::MAX, f64::min);
    if let Some(asked) = asked.filter(|&asked| asked <= first) {
        return Err(Error::Invalid(format!(
            "the query time is {asked}, but `{name}` starts at {first}, so the model would see none of it: \
             give a later time in the data's unit, where dates are seconds since 1970"
        )));
    }
    let of_edges = graph.relations().iter().filter_map(|relation| relation.times());
    let times = of_edges.chain(graph.node_sets().iter().filter_map(NodeSet::times)).flatten();
    Ok(Some(asked.unwrap_or_else(|| times.copied().fold(f64::MIN, f64::max).next_up())))
}
