//! Which seeds each step of each epoch gets.

pub mod items;
pub mod position;
pub mod shard;

use std::{collections::VecDeque, sync::Mutex};

use graphfeed_graph::{
    Storage,
    random::{self, Rng},
};
use items::Items;
use rand::seq::SliceRandom;

use crate::{BatchSeeds, Position, Result, error::lock};

/// The window spans the end of one epoch and the start of the next.
const KEPT_ORDERS: usize = 2;

pub(crate) struct Plan {
    pub kind: Items,
    pub items: Storage<u32>,
    pub batch_size: usize,
    /// The batches of an epoch, over all ranks. Later steps are padding.
    pub steps: u64,
    /// `None` keeps the items in their order.
    pub shuffle_seed: Option<u64>,
    pub orders: Mutex<VecDeque<(u64, Storage<u32>)>>,
}

impl Plan {
    pub fn seeds(&self, position: Position, rng: &mut Rng) -> Result<BatchSeeds> {
        let order = self.order(position.epoch);
        let batch = order.chunks(self.batch_size).nth(position.step as usize);
        // A rank's padding gets one seed, since a sampler need not accept none.
        let items = batch.filter(|_| position.step < self.steps).unwrap_or(&order[..1]);
        self.kind.seeds(items, rng)
    }

    fn order(&self, epoch: u64) -> Storage<u32> {
        let Some(seed) = self.shuffle_seed else { return self.items.clone() };
        let mut orders = lock(&self.orders);
        if let Some((_, order)) = orders.iter().find(|(kept, _)| *kept == epoch) {
            return order.clone();
        }
        let mut order = self.items.to_vec();
        order.shuffle(&mut random::stream(seed, "epoch order", &[epoch]));
        orders.truncate(KEPT_ORDERS - 1);
        orders.push_front((epoch, order.into()));
        orders[0].1.clone()
    }
}
