//! `split.csv`: which side each node, graph or held-out link is on, under the user's own ids.

use std::io::{self, Write};

use graphfeed_datasets::sheet::Sheet;
use graphfeed_graph::{Dataset, Name};
use graphfeed_sample::Links;

pub(super) fn write_nodes(dataset: &Dataset, out: impl Write) -> io::Result<()> {
    let set = dataset.examples();
    let mut sheet = Sheet::new(out, ["id", "split"].map(Name::Text))?;
    let sides = ["train", "val", "test"].into_iter().zip(dataset.splits().named());
    for (side, (_, nodes)) in sides {
        nodes.iter().try_for_each(|&node| sheet.row([set.name_of(node), Name::Text(side)], []))?;
    }
    sheet.finish()
}

pub(super) fn write_links(held_out: &[Links; 2], out: impl Write) -> io::Result<()> {
    let mut sheet = Sheet::new(out, ["source", "target", "split"].map(Name::Text))?;
    for (side, links) in ["val", "test"].into_iter().zip(held_out) {
        let [from, to] = links.ends().map(|of| links.graph().node_set(of));
        for &[source, target] in links.pairs() {
            sheet.row([from.name_of(source), to.name_of(target), Name::Text(side)], [])?;
        }
    }
    sheet.finish()
}
