use rand::seq::SliceRandom;

use crate::{Error, MAX_NODES, Names, NodeId, NodeSet, Result, Storage, random};

/// The nodes to train on, to choose the model by, and to report on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Splits {
    /// The nodes whose labels the loss sees.
    pub train: Storage<NodeId>,
    /// The nodes that choose the best epoch.
    pub val: Storage<NodeId>,
    /// The nodes of the reported result.
    pub test: Storage<NodeId>,
}

impl Splits {
    /// Splits from lists of node numbers of any integer type.
    pub fn from_indices<T: Into<i128>>(
        train: impl IntoIterator<Item = T>,
        val: impl IntoIterator<Item = T>,
        test: impl IntoIterator<Item = T>,
    ) -> Result<Self> {
        fn ids<T: Into<i128>>(
            name: &str,
            ids: impl IntoIterator<Item = T>,
        ) -> Result<Storage<NodeId>> {
            let check = |(index, id)| NodeId::checked(id, MAX_NODES, || entry(index, name));
            ids.into_iter().enumerate().map(check).collect()
        }
        Ok(Self { train: ids("train", train)?, val: ids("val", val)?, test: ids("test", test)? })
    }

    /// Deals `nodes` out at random in the shares (train, val, test), which may sum to less than 1.
    pub fn random(mut nodes: Vec<NodeId>, shares: [f64; 3], seed: u64) -> Result<Self> {
        if !(shares.iter().all(|&share| share >= 0.0) && shares.iter().sum::<f64>() <= 1.0 + 1e-6) {
            return Err(Error::Invalid(format!(
                "the split {shares:?} must be three shares, none negative, that sum to at most 1"
            )));
        }
        nodes.shuffle(&mut random::stream(seed, "split", &[]));
        let (mut start, mut share_so_far) = (0, 0.0);
        let [train, val, test] = shares.map(|share| {
            share_so_far += share;
            let end = ((share_so_far * nodes.len() as f64).round() as usize).min(nodes.len());
            let mut split = nodes[std::mem::replace(&mut start, end)..end].to_vec();
            split.sort_unstable();
            split.into()
        });
        Ok(Self { train, val, test })
    }

    /// Whether all three are empty.
    pub fn is_empty(&self) -> bool {
        self.named().iter().all(|(_, nodes)| nodes.is_empty())
    }

    /// Each split with its name.
    pub fn named(&self) -> [(&'static str, &[NodeId]); 3] {
        [("train", &self.train), ("val", &self.val), ("test", &self.test)]
    }

    /// Each id must be in `set`, and stand once in all. Messages call a member `what`.
    pub(crate) fn check(&self, set: Option<&NodeSet>, what: &str) -> Result<()> {
        let (nodes, names) = (set.map_or(0, NodeSet::count), set.and_then(NodeSet::names));
        let splits = self.named();
        let mut owners: Vec<Option<u8>> = vec![None; nodes];
        for (split, (name, ids)) in (0..).zip(splits) {
            for (index, &node) in ids.iter().enumerate() {
                NodeId::checked(node.0, nodes, || entry(index, name))?;
                let Some(earlier) = owners[node.index()].replace(split) else { continue };
                let node = Names::or_row(names, node.index());
                return Err(Error::Invalid(if earlier == split {
                    format!("{what} {node} is listed twice in the {name} split")
                } else {
                    let earlier = splits[usize::from(earlier)].0;
                    format!("the {earlier} and {name} splits overlap: {what} {node} is in both")
                }));
            }
        }
        Ok(())
    }
}

fn entry(index: usize, split: &str) -> String {
    format!("entry {index} of the {split} split")
}
