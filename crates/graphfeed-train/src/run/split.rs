//! `split.csv`: which side each node, graph or held-out link is on, under the user's own ids.

use std::io::{self, Write};

use graphfeed_datasets::sheet::Sheet;
use graphfeed_graph::{Dataset, Name, NodeId};
use graphfeed_job::HeldOut;

pub(super) fn write_nodes(dataset: &Dataset, out: impl Write) -> io::Result<()> {
    let set = dataset.examples();
    let mut sheet = Sheet::new(out, ["id", "split"].map(Name::Text))?;
    let sides = ["train", "val", "test"].into_iter().zip(dataset.splits().named());
    for (side, (_, nodes)) in sides {
        nodes.iter().try_for_each(|&node| sheet.row([set.name_of(node), Name::Text(side)], []))?;
    }
    sheet.finish()
}

/// With several relations, a last column names each link's own.
pub(super) fn write_links(held_out: &HeldOut, out: impl Write) -> io::Result<()> {
    let header = ["source", "target", "split"]
        .into_iter()
        .chain(held_out.triples.as_ref().map(|_| "relation"));
    let (mut sheet, graph) =
        (Sheet::new(out, header.map(Name::Text))?, held_out.split.train.graph());
    let [from, to] = held_out.split.train.ends().map(|of| graph.node_set(of));
    for (at, side) in ["val", "test"].into_iter().enumerate() {
        let mut row = |[source, target]: [NodeId; 2], relation: Option<u32>| {
            let relation =
                relation.map(|place| graph.relations()[held_out.relations[place as usize]].name());
            let ends = [from.name_of(source), to.name_of(target), Name::Text(side)];
            sheet.row(ends.into_iter().chain(relation.map(Name::Text)), [])
        };
        match &held_out.triples {
            Some(sides) => {
                sides[at + 1].iter().try_for_each(|link| row(link.pair, Some(link.relation)))?
            }
            None => held_out.whole[at].pairs().iter().try_for_each(|&pair| row(pair, None))?,
        }
    }
    sheet.finish()
}
