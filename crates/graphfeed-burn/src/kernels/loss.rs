use std::sync::Arc;

use graphfeed_kernels::{Matrix, View, product::add_scaled};
use graphfeed_loader::{NodeTargets, TargetLabels};

use super::{Kernel, by_blocks, each_row, matrix_of};

/// The weighted sum of the targets' losses. Other rows of the logits are never read.
#[derive(Debug)]
pub(crate) struct Loss(pub Arc<NodeTargets>);

fn largest(logits: &[f32]) -> f32 {
    logits.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let largest = largest(logits);
    largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f32>().ln()
}

impl Kernel for Loss {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let NodeTargets { rows, labels, weights, .. } = &*self.0;
        let loss = |target: usize, logits: &[f32]| match labels {
            TargetLabels::None => 0.0,
            TargetLabels::Classes(classes) => {
                log_sum_exp(logits) - logits[classes[target] as usize]
            }
            TargetLabels::Flags(flags) => {
                let term = |(&logit, flag): (&f32, &f32)| {
                    logit.max(0.0) - logit * flag + (-logit.abs()).exp().ln_1p()
                };
                logits.iter().zip(flags.view().row(target)).map(term).sum::<f32>()
                    / logits.len() as f32
            }
        };
        let losses = by_blocks(rows.len(), 1, |targets, out| {
            each_row(targets, out, |target, out| {
                out[0] = weights[target] * loss(target, inputs[0].row(rows[target].index()))
            });
        });
        matrix_of(&[losses.values().iter().map(|&loss| f64::from(loss)).sum::<f64>() as f32], 1, 1)
    }

    fn backward(
        &self,
        inputs: &[View],
        _: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (NodeTargets { rows, labels, weights, .. }, width) = (&*self.0, inputs[0].width());
        let slopes = by_blocks(rows.len(), width, |targets, out| {
            each_row(targets, out, |target, out| {
                let logits = inputs[0].row(rows[target].index());
                match labels {
                    TargetLabels::None => out.fill(0.0),
                    TargetLabels::Classes(classes) => {
                        let largest = largest(logits);
                        out.iter_mut()
                            .zip(logits)
                            .for_each(|(out, logit)| *out = (logit - largest).exp());
                        let share = out.iter().sum::<f32>().recip();
                        out.iter_mut().for_each(|out| *out = flushed(*out * share));
                        out[classes[target] as usize] -= 1.0;
                    }
                    TargetLabels::Flags(flags) => {
                        for (out, (logit, flag)) in
                            out.iter_mut().zip(logits.iter().zip(flags.view().row(target)))
                        {
                            *out = (flushed((1.0 + (-logit).exp()).recip()) - flag) / width as f32;
                        }
                    }
                }
            });
        });
        let mut to_logits = Matrix::zeros(inputs[0].rows(), width);
        for (target, (row, weight)) in rows.iter().zip(weights.iter()).enumerate() {
            let out = &mut to_logits.values_mut()[row.index() * width..][..width];
            add_scaled(out, weight * gradient.row(0)[0], slopes.view().row(target));
        }
        vec![Some(to_logits)]
    }
}

/// A chance this small changes no weight, but its products are subnormal, which slows every kernel.
fn flushed(chance: f32) -> f32 {
    if chance < 1e-20 { 0.0 } else { chance }
}
