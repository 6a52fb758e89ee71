//! Masks that hold several splits.

use super::Array;
use crate::Result;

/// Which of several splits is wanted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fold {
    pub index: usize,
    /// How many there were to choose from, once some masks had several.
    pub among: Option<usize>,
}

impl Fold {
    /// Its mask among `[splits, nodes]` or `[nodes, splits]`. A plain list serves every split, as
    /// the test mask of WikiCS does.
    pub fn values(&mut self, array: &Array, nodes: usize) -> Result<Vec<i64>> {
        let (count, starts_apart, step) = match array.shape[..] {
            [count @ (2..), len] if len == nodes && count != nodes => (count, nodes, 1),
            [len, count @ (2..)] if len == nodes && count != nodes => (count, 1, count),
            [(2..), (2..)] => {
                return Err(array.wrong_shape(&format!(
                    "that of a list, or have one axis of {nodes} nodes and one of splits"
                )));
            }
            _ => return array.vector(),
        };
        if self.index >= count {
            return Err(array.error(format!(
                "it holds {count} splits, so `dataset.fold` must be 0 to {}, not {}",
                count - 1,
                self.index
            )));
        }
        let all = array.values::<i64>()?;
        if let Some(value) = all.iter().find(|&&value| value >> 1 != 0) {
            return Err(array.error(format!("masks hold only 0 and 1, but it holds {value}")));
        }
        self.among = Some(count);
        Ok(all.into_iter().skip(self.index * starts_apart).step_by(step).take(nodes).collect())
    }
}
