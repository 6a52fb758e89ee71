//! The targets' weighted loss, with a team of units for each row of the logits.

use burn_cubecl::cubecl::{self, prelude::*};
use graphfeed_loader::{NodeTargets, TargetLabels};

use super::array::{Array, team_max, team_sum, words};

/// The targets in the order of their rows, as the kernels take them.
struct Targets {
    /// For each row of the logits, where its targets start; then where the last row's end.
    offsets: Array,
    weights: Array,
    labels: Array,
    has_flags: bool,
}

impl Targets {
    fn upload(logits: &Array, targets: &NodeTargets) -> Self {
        let (labels, width) = match &targets.labels {
            TargetLabels::None | TargetLabels::Numbers(_) => (&[][..], 0),
            TargetLabels::Classes(classes) => (&classes[..], 1),
            TargetLabels::Flags(flags) => (words(flags.values()), logits.width),
        };
        // Without labels there is no loss.
        let mut order = Vec::from_iter(0..if width > 0 { targets.rows.len() } else { 0 });
        order.sort_by_key(|&target| targets.rows[target].0);
        let mut offsets = Vec::with_capacity(logits.rows + 1);
        for (place, &target) in (0..).zip(&order) {
            let row = targets.rows[target].index();
            assert!(row < logits.rows, "each target is a row of the logits");
            offsets.resize(row + 1, place);
        }
        offsets.resize(logits.rows + 1, order.len() as u32);
        let weights = Vec::from_iter(order.iter().map(|&target| targets.weights[target]));
        let labels = order.iter().flat_map(|&target| &labels[target * width..][..width]);
        let [offsets, weights, labels] = logits.gpu().upload_together([
            &offsets,
            words(&weights),
            &Vec::from_iter(labels.copied()),
        ]);
        Self {
            offsets,
            weights,
            labels,
            has_flags: matches!(targets.labels, TargetLabels::Flags(_)),
        }
    }
}

/// Each row's weighted loss or, given the `gradient` of their sum, the gradients of its logits.
fn per_row(logits: &Array, targets: &NodeTargets, gradient: Option<&Array>) -> Array {
    let (gpu, targets) = (logits.gpu(), Targets::upload(logits, targets));
    let out = gpu.stale(logits.rows, if gradient.is_some() { logits.width } else { 1 });
    let team = gpu.team(logits.rows);
    gpu.launch(logits.rows * team, |client, cubes, cube| {
        row_loss::launch(
            client,
            cubes,
            cube,
            logits.arg(),
            targets.offsets.arg(),
            targets.weights.arg(),
            targets.labels.arg(),
            gradient.map(Array::arg).into(),
            out.arg(),
            logits.rows,
            logits.width,
            targets.has_flags,
            team,
        );
    });
    out
}

pub(super) fn loss(logits: &Array, targets: &NodeTargets) -> Array {
    per_row(logits, targets, None).column_sums()
}

pub(super) fn loss_backward(logits: &Array, targets: &NodeTargets, gradient: &Array) -> Array {
    per_row(logits, targets, Some(gradient))
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn row_loss(
    logits: &[f32],
    offsets: &[u32],
    weights: &[f32],
    labels: &[u32],
    gradient: ComptimeOption<&[f32]>,
    out: &mut [f32],
    rows: usize,
    width: usize,
    #[comptime] has_flags: bool,
    #[comptime] team: usize,
) {
    let (row, member) = (ABSOLUTE_POS / team, ABSOLUTE_POS % team);
    if row >= rows {
        terminate!();
    }
    let (start, first, end) = (row * width, offsets[row] as usize, offsets[row + 1] as usize);
    let mut total = 0.0f32;
    if comptime![!has_flags] {
        total = log_sum_exp(logits, start, width, team);
    }
    let mut loss = 0.0f32;
    for column in range_stepped(member, width, team) {
        let logit = logits[start + column];
        let mut slope = 0.0f32;
        for target in first..end {
            if comptime![has_flags] {
                let flag = f32::reinterpret(labels[target * width + column]);
                let weight = weights[target] / width as f32;
                loss += (logit.max(0.0) - logit * flag + (-logit.abs()).exp().log1p()) * weight;
                slope += (1.0f32 / (1.0f32 + (-logit).exp()) - flag) * weight;
            } else {
                let is_class = labels[target] as usize == column;
                loss += select(is_class, (total - logit) * weights[target], 0.0f32);
                slope += ((logit - total).exp() - f32::cast_from(is_class)) * weights[target];
            }
        }
        #[comptime]
        if let ComptimeOption::Some(gradient) = &gradient {
            out[start + column] = slope * gradient[0];
        }
    }
    #[comptime]
    if let ComptimeOption::None = &gradient {
        let sum = team_sum(loss, team);
        if member == 0 {
            out[row] = sum;
        }
    }
}

#[cube]
fn log_sum_exp(logits: &[f32], start: usize, width: usize, #[comptime] team: usize) -> f32 {
    let mut own_largest = logits[start];
    for column in range_stepped(ABSOLUTE_POS % team, width, team) {
        own_largest = own_largest.max(logits[start + column]);
    }
    let largest = team_max(own_largest, team);
    let mut powers = 0.0f32;
    for column in range_stepped(ABSOLUTE_POS % team, width, team) {
        powers += (logits[start + column] - largest).exp();
    }
    largest + team_sum(powers, team).ln()
}
