//! Each source's best destinations, and how many of its held-out links they hold.

use graphfeed_graph::NodeId;

/// The places of the `count` largest `scores`, with those scores. Of equals the lowest place comes
/// first, and a NaN is never picked.
pub fn pick_best(scores: &[f32], count: usize) -> Vec<(f32, NodeId)> {
    let order = |a: &(f32, NodeId), b: &(f32, NodeId)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    let (mut floor, mut kept) = (f32::NEG_INFINITY, Vec::new());
    for (node, &score) in (0..).map(NodeId).zip(scores) {
        if score > floor {
            kept.push((score, node));
            if kept.len() == 2 * count {
                floor = kept.select_nth_unstable_by(count - 1, order).1.0;
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(order);
    kept.truncate(count);
    kept
}

/// Recall@K and NDCG@K, as means over sources.
pub struct ListTally {
    /// Each K, with the sums of its recall and its NDCG.
    sums: Vec<(usize, [f64; 2])>,
    sources: usize,
}

impl ListTally {
    /// An empty tally for each of these K.
    pub fn new(cutoffs: &[usize]) -> Self {
        Self { sums: cutoffs.iter().map(|&k| (k, [0.0; 2])).collect(), sources: 0 }
    }

    /// Adds a source's list, the best first, and the destinations that it should hold, ascending.
    pub fn add(&mut self, listed: impl IntoIterator<Item = NodeId>, wanted: &[NodeId]) {
        let gain = |place: usize| (place as f64 + 2.0).log2().recip();
        let places = listed.into_iter().enumerate();
        let hits = places.filter(|(_, node)| wanted.binary_search(node).is_ok());
        let hits: Vec<_> = hits.map(|(place, _)| place).collect();
        for (k, [recall, ndcg]) in self.sums.iter_mut().filter(|_| !hits.is_empty()) {
            let hits = &hits[..hits.partition_point(|place| place < k)];
            let ideal: f64 = (0..wanted.len().min(*k)).map(gain).sum();
            *recall += hits.len() as f64 / wanted.len() as f64;
            *ndcg += hits.iter().map(|&place| gain(place)).sum::<f64>() / ideal;
        }
        self.sources += 1;
    }

    /// `recall_at_K` and `ndcg_at_K` for each K; none if there is no source.
    pub fn scores(&self) -> Vec<(String, f64)> {
        let named = |&(k, [recall, ndcg]): &(usize, [f64; 2])| {
            [(format!("recall_at_{k}"), recall), (format!("ndcg_at_{k}"), ndcg)]
        };
        let sums = self.sums.iter().filter(|_| self.sources > 0).flat_map(named);
        sums.map(|(name, sum)| (name, sum / self.sources as f64)).collect()
    }
}
