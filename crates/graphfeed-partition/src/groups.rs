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
        let (mut bounds, mut order) = (vec![0; count + 1], vec![0; labels.len()]);
        graphfeed_kernels::counting_sort(labels, &mut bounds, &mut order);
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
