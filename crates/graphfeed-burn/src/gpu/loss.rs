//! The targets' weighted loss, with a team of units for each target.

use burn_cubecl::cubecl::{self, prelude::*};
use graphfeed_loader::{NodeTargets, TargetLabels};
use graphfeed_sample::LocalEdges;

use super::{
    array::{Array, team_max, team_sum},
    edges::Groups,
    sparse::product,
};

/// Each target's weighted loss or, given the `gradient` of their sum, the gradients of its logits.
fn per_target(logits: &Array, targets: &NodeTargets, gradient: Option<&Array>) -> Array {
    let (gpu, count) = (logits.gpu(), targets.rows.len());
    let out = gpu.stale(count, if gradient.is_some() { logits.width } else { 1 });
    let (classes, flags) = match &targets.labels {
        TargetLabels::None => return gpu.stale(0, out.width).all().padded(count),
        TargetLabels::Classes(classes) => (Some(gpu.upload(classes).arg()), None),
        TargetLabels::Flags(flags) => (None, Some(gpu.upload(flags.values()).arg())),
    };
    gpu.launch(count * gpu.team(), |client, cubes, cube| {
        target_loss::launch(
            client,
            cubes,
            cube,
            logits.arg(),
            gpu.upload(&targets.rows).arg(),
            gpu.upload(&targets.weights).arg(),
            classes.into(),
            flags.into(),
            gradient.map(Array::arg).into(),
            out.arg(),
            count,
            logits.width,
            gpu.team(),
        );
    });
    out
}

pub(super) fn loss(logits: &Array, targets: &NodeTargets) -> Array {
    per_target(logits, targets, None).column_sums()
}

pub(super) fn loss_backward(logits: &Array, targets: &NodeTargets, gradient: &Array) -> Array {
    let pairs: Vec<_> = (0..).zip(targets.rows.iter().map(|row| row.0)).collect();
    let to_rows = LocalEdges::from_pairs(&pairs, pairs.len(), logits.rows)
        .expect("each target is a row of the logits");
    let slopes = per_target(logits, targets, Some(gradient));
    product(&Groups::upload(&logits.gpu(), to_rows.sparse()), &slopes)
}

#[allow(clippy::collapsible_if, reason = "the outer test is made when the kernel is compiled")]
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn target_loss(
    logits: &[f32],
    rows: &[u32],
    weights: &[f32],
    classes: ComptimeOption<&[u32]>,
    flags: ComptimeOption<&[f32]>,
    gradient: ComptimeOption<&[f32]>,
    out: &mut [f32],
    targets: usize,
    width: usize,
    #[comptime] team: usize,
) {
    let (target, member) = (ABSOLUTE_POS / team, ABSOLUTE_POS % team);
    if target >= targets {
        terminate!();
    }
    let (start, weight) = (rows[target] as usize * width, weights[target]);
    let mut loss = 0.0f32;
    #[comptime]
    if let ComptimeOption::Some(classes) = &classes {
        let (class, total) = (classes[target] as usize, log_sum_exp(logits, start, width, team));
        loss = total - logits[start + class];
        #[comptime]
        if let ComptimeOption::Some(gradient) = &gradient {
            for column in range_stepped(member, width, team) {
                let slope =
                    (logits[start + column] - total).exp() - f32::cast_from(column == class);
                out[target * width + column] = slope * weight * gradient[0];
            }
        }
    }
    #[comptime]
    if let ComptimeOption::Some(flags) = &flags {
        for column in range_stepped(member, width, team) {
            let (logit, flag) = (logits[start + column], flags[target * width + column]);
            loss += logit.max(0.0) - logit * flag + (-logit.abs()).exp().log1p();
            #[comptime]
            if let ComptimeOption::Some(gradient) = &gradient {
                let slope = (1.0f32 / (1.0f32 + (-logit).exp()) - flag) / width as f32;
                out[target * width + column] = slope * weight * gradient[0];
            }
        }
        loss = team_sum(loss, team) / width as f32;
    }
    #[comptime]
    if let ComptimeOption::None = &gradient {
        if member == 0 {
            out[target] = weight * loss;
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
