//! Copies of features in the form that a model reads: in f32, or rounded to bf16.

use std::sync::Arc;

use bytemuck::Pod;
use graphfeed_kernels::round;
use half::{bf16, slice::HalfFloatSliceExt};
use rayon::prelude::*;

use crate::{Features, Paging, Result, Table, Values, memory};

/// A copy of at most 2 GiB is made. Larger features are rounded each time that they are read.
const MOST_COPIED_VALUES: usize = 1 << 30;
const PIECE_VALUES: usize = 1 << 15;

/// The same features, each rounded to bf16. Sparse ones stay as they are.
///
/// If they are in memory, they are copied in that type, which halves what a batch has to read.
pub fn rounded(features: &Arc<dyn Features>) -> Result<Arc<dyn Features>> {
    let (rows, width) = (features.rows(), features.width());
    let is_rounded = matches!(features.as_table().map(Table::values), Some(Values::Bf16(_)));
    if is_rounded || features.as_sparse().is_some() || rows * width == 0 {
        return Ok(features.clone());
    }
    if features.paging().is_some() || rows * width > MOST_COPIED_VALUES {
        return Ok(Arc::new(Rounded(features.clone())));
    }
    Ok(Arc::new(copied(&**features, round)?))
}

impl Table {
    /// All of `features` in memory, in f32, however they are computed or held.
    pub fn written_out(features: &dyn Features) -> Result<Self> {
        copied(features, |wide, out: &mut [f32]| out.copy_from_slice(wide))
    }
}

fn copied<T: Pod + Send>(
    features: &dyn Features,
    convert: impl Fn(&[f32], &mut [T]) + Sync,
) -> Result<Table>
where
    Values: From<Vec<T>>,
{
    let (rows, width) = (Vec::from_iter(0..features.rows() as u32), features.width().max(1));
    let (mut values, piece) =
        (memory::try_zeroed(rows.len() * width)?, PIECE_VALUES.div_ceil(width));
    let tasks = rows.par_chunks(piece).zip(values.par_chunks_mut(piece * width));
    tasks.try_for_each_init(Vec::new, |wide, (rows, out)| {
        wide.resize(out.len(), 0.0);
        features.gather(rows, wide).map(|()| convert(wide, out))
    })?;
    Table::unscanned(values.into(), width)
}

#[derive(Debug)]
struct Rounded(Arc<dyn Features>);

impl Features for Rounded {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn width(&self) -> usize {
        self.0.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        self.0.gather(rows, out)?;
        let mut halves = vec![bf16::ZERO; PIECE_VALUES.min(out.len())];
        for out in out.chunks_mut(PIECE_VALUES) {
            round(out, &mut halves);
            halves[..out.len()].convert_to_f32_slice(out);
        }
        Ok(())
    }

    fn paging(&self) -> Option<Paging> {
        self.0.paging()
    }
}
