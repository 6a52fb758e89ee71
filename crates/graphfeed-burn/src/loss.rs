//! The losses that have no kernel: of numbers, and of flags of which some are not known.

use burn::Tensor;
use graphfeed_loader::{NodeTargets, TargetLabels};

use crate::{ops::select_rows, plain, tensors::widened};

/// `None` if the kernels serve these labels.
pub(crate) fn without_kernel(output: &Tensor<2>, targets: &NodeTargets) -> Option<Tensor<1>> {
    match &targets.labels {
        TargetLabels::Numbers(_) => {}
        TargetLabels::Flags(flags) if flags.values().iter().any(|flag| flag.is_nan()) => {}
        _ => return None,
    }
    if targets.rows.is_empty() {
        return Some(widened(output.clone()).sum() * 0.0);
    }
    let rows = select_rows(widened(output.clone()), targets.rows.iter().map(|row| row.0));
    Some(plain::loss_of_rows(rows.expect("each target is a row of the output"), targets))
}
