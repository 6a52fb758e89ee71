use crate::Storage;

/// The targets of a regression: a row for each node, in which NaN is a value that is not known.
#[derive(Clone, Debug)]
pub struct Numbers {
    pub(crate) values: Storage<f64>,
    pub(crate) width: usize,
}

impl Numbers {
    /// How many targets each node has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The rows, end to end.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// One node's targets. Panics if there is no such node.
    pub fn row(&self, node: usize) -> &[f64] {
        &self.values[node * self.width..][..self.width]
    }
}

/// Two values that are not known count as equal.
impl PartialEq for Numbers {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        (self.width, self.values.len()) == (other.width, other.values.len())
            && self.values.iter().zip(other.values()).all(is_same)
    }
}
