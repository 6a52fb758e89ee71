//! From a row of logits to a decision, and from decisions to a score.

use graphfeed_graph::{LabelValues, Labels, NodeId};

/// The class with the largest logit; the first, if several tie.
pub fn best_class(logits: &[f32]) -> usize {
    (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best })
}

/// Whether a multi-label class is more likely than not.
pub fn is_flagged(logit: f32) -> bool {
    logit > 0.0
}

/// Micro-F1, which with one class a node is accuracy.
#[derive(Default)]
pub struct ClassTally {
    right: u64,
    /// Predicted classes plus true ones.
    named: u64,
}

impl ClassTally {
    /// Counts the decision for one labelled node.
    pub fn add(&mut self, labels: &Labels, node: NodeId, logits: &[f32]) {
        match labels.values() {
            LabelValues::Single(classes) => {
                self.right += u64::from(classes[node.index()] as usize == best_class(logits));
                self.named += 2;
            }
            LabelValues::Multi { flags, .. } => {
                for (&flag, &logit) in flags[node.index() * labels.classes()..].iter().zip(logits) {
                    self.right += u64::from(flag == 1 && is_flagged(logit));
                    self.named += u64::from(flag) + u64::from(is_flagged(logit));
                }
            }
        }
    }

    /// The score so far.
    pub fn score(&self) -> f64 {
        2.0 * self.right as f64 / self.named.max(1) as f64
    }
}
