use crate::{Matrix, Precision, View, parallel::by_rows, product::add_scaled};

/// The rows of the logits that have a loss. Other rows are never read.
#[derive(Clone, Copy, Debug)]
pub struct Targets<'a> {
    /// Each target's row.
    pub rows: &'a [u32],
    /// What each target's loss is multiplied by.
    pub weights: &'a [f32],
    /// Each target's label. Without labels, the loss is 0.
    pub labels: Option<Labels<'a>>,
}

/// What the logits should predict.
#[derive(Clone, Copy, Debug)]
pub enum Labels<'a> {
    /// One class, for cross entropy.
    Classes(&'a [u32]),
    /// A 0 or 1 for each class, for binary cross entropy averaged over the classes.
    Flags(View<'a>),
}

fn largest(logits: &[f32]) -> f32 {
    logits.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let largest = largest(logits);
    largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f32>().ln()
}

/// The weighted sum of the targets' losses, as a matrix of one value.
pub fn loss(logits: View, Targets { rows, weights, labels }: Targets) -> Matrix {
    let loss = |target: usize, logits: &[f32]| match labels {
        None => 0.0,
        Some(Labels::Classes(classes)) => log_sum_exp(logits) - logits[classes[target] as usize],
        Some(Labels::Flags(flags)) => {
            let term = |(&logit, flag): (&f32, &f32)| {
                logit.max(0.0) - logit * flag + (-logit.abs()).exp().ln_1p()
            };
            logits.iter().zip(flags.row(target)).map(term).sum::<f32>() / logits.len() as f32
        }
    };
    let losses = by_rows([rows.len(), 1], Precision::F32, |target, out| {
        out[0] = weights[target] * loss(target, logits.row(rows[target] as usize))
    });
    Matrix::from_row(&[losses.values().iter().map(|&loss| f64::from(loss)).sum::<f64>() as f32])
}

/// The gradient of [`loss`]'s `logits`.
pub fn loss_backward(logits: View, targets: Targets, gradient: f32) -> Matrix {
    let (Targets { rows, weights, labels }, width) = (targets, logits.width());
    let slopes = by_rows([rows.len(), width], Precision::F32, |target, out| {
        let logits = logits.row(rows[target] as usize);
        match labels {
            None => out.fill(0.0),
            Some(Labels::Classes(classes)) => {
                let largest = largest(logits);
                out.iter_mut().zip(logits).for_each(|(out, logit)| *out = (logit - largest).exp());
                let share = out.iter().sum::<f32>().recip();
                out.iter_mut().for_each(|out| *out = flushed(*out * share));
                out[classes[target] as usize] -= 1.0;
            }
            Some(Labels::Flags(flags)) => {
                for (out, (logit, flag)) in out.iter_mut().zip(logits.iter().zip(flags.row(target)))
                {
                    *out = (flushed((1.0 + (-logit).exp()).recip()) - flag) / width as f32;
                }
            }
        }
    });
    let mut to_logits = Matrix::zeros(logits.rows(), width);
    for (target, (&row, weight)) in rows.iter().zip(weights).enumerate() {
        let out = &mut to_logits.values_mut()[row as usize * width..][..width];
        add_scaled(out, weight * gradient, slopes.view().row(target));
    }
    to_logits
}

/// A chance this small changes no weight, but its products are subnormal, which slows every kernel.
fn flushed(chance: f32) -> f32 {
    if chance < 1e-20 { 0.0 } else { chance }
}
