//! Stands in for the bf16 products where they are not compiled. Its types have no values.

use graphfeed_sample::View;

use super::zeros::Tile;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Bf16 {}

pub(super) enum Paired {}

impl Bf16 {
    pub(super) const TILE_LANES: usize = 1;
    pub(super) const TILE_VECTORS: usize = 1;

    pub fn detect() -> Option<Self> {
        None
    }

    pub(super) fn paired(self, _: View) -> Paired {
        match self {}
    }

    pub(super) fn multiply(self, _: View, _: &Paired, _: &mut [f32]) {}

    pub(super) fn transposed_multiply_add(self, _: View, _: View, _: &mut [f32]) {}

    pub(super) fn add_tile(self, _: Tile) {}
}
