//! A counting sort of positions by their label.

/// The positions that hold each label, ascending.
pub(crate) struct Groups {
    pub order: Vec<u32>,
    /// Where each label starts in `order`, then where the last ends.
    pub bounds: Vec<u32>,
}

impl Groups {
    /// Every label must be below `count`.
    pub fn new(labels: &[u32], count: usize) -> Self {
        let mut bounds = vec![0; count + 1];
        for &label in labels {
            bounds[label as usize + 1] += 1;
        }
        for label in 0..count {
            bounds[label + 1] += bounds[label];
        }
        let (mut next, mut order) = (bounds.clone(), vec![0; labels.len()]);
        for (position, &label) in labels.iter().enumerate() {
            order[next[label as usize] as usize] = position as u32;
            next[label as usize] += 1;
        }
        Self { order, bounds }
    }

    /// Where each position stands in `order`.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![0; self.order.len()];
        (0..).zip(&self.order).for_each(|(place, &position)| places[position as usize] = place);
        places
    }

    pub fn members(&self, label: usize) -> &[u32] {
        &self.order[self.bounds[label] as usize..self.bounds[label + 1] as usize]
    }
}
