//! burn's Adam, with PyTorch's epsilon, and a state that can be restored without a GPU.
//!
//! The step is one pass. burn's makes twelve, which outlast a small batch's gradients.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::{
    Tensor,
    module::Module,
    optim::{
        Adam, AdamConfig, AdamState, AdaptiveMomentumState, GradientsParams, ModuleOptimizer,
        Optimizer, RecordState, StateSink, StateSource, decay::WeightDecayConfig,
    },
    tensor::Device,
};
use graphfeed_burn::{RowGradient, adam_step, adam_step_of_rows, has_adam_step, shared_data};
use graphfeed_kernels::adam::{self, BETAS, EPSILON};

pub(crate) struct ModuleAdam {
    pub optimizer: ModuleOptimizer,
    rows: SteppedRows,
}

impl ModuleAdam {
    pub fn new(weight_decay: f64) -> Self {
        let adam = FusedAdam::new(weight_decay as f32);
        Self { rows: adam.rows.clone(), optimizer: adam.into() }
    }

    /// Tables change in place if nothing else holds `model`.
    pub fn step<M: Module>(
        &mut self,
        rate: f64,
        model: M,
        (whole, by_rows): (GradientsParams, Vec<RowGradient>),
    ) -> M {
        let model = self.optimizer.step(rate, model, whole);
        by_rows.into_iter().fold(model, |model, RowGradient { table, rows, values }| {
            let mut gradient = GradientsParams::new();
            gradient.register(table, values);
            *self.rows.lock() = Some(rows);
            let model = self.optimizer.step(rate, model, gradient);
            *self.rows.lock() = None;
            model
        })
    }
}

/// The rows that the next gradient is for, if not all. burn hands an optimiser nothing but tensors.
#[derive(Clone, Default)]
struct SteppedRows(Arc<Mutex<Option<Vec<u32>>>>);

impl SteppedRows {
    fn lock(&self) -> MutexGuard<'_, Option<Vec<u32>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
struct FusedAdam {
    stock: Adam,
    penalty: f32,
    rows: SteppedRows,
}

impl FusedAdam {
    fn new(penalty: f32) -> Self {
        let config = AdamConfig::new().with_beta_1(BETAS[0]).with_beta_2(BETAS[1]);
        let decay = (penalty > 0.0).then_some(WeightDecayConfig { penalty });
        let stock = config.with_epsilon(EPSILON).with_weight_decay(decay).build();
        Self { stock, penalty, rows: SteppedRows::default() }
    }
}

/// burn restores a state onto its default device. With a GPU feature that is the first GPU, even
/// if there is none or it is another rank's. This restores onto the CPU; the next step moves it.
#[derive(Clone)]
struct OnCpu<T>(T);

impl<const D: usize> RecordState for OnCpu<AdamState<D>> {
    /// As burn's own, which would first copy both moments.
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        let AdaptiveMomentumState { time, moment_1, moment_2, .. } = &self.0.momentum;
        out.push_scalar(prefix, "momentum.time", (*time).into());
        out.push_tensor(prefix, "momentum.moment_1", shared_data(moment_1));
        out.push_tensor(prefix, "momentum.moment_2", shared_data(moment_2));
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, _: &Device) -> Option<Self> {
        AdamState::state_unflatten(prefix, source, &Device::flex()).map(Self)
    }
}

impl Optimizer for FusedAdam {
    type State<const D: usize> = OnCpu<AdamState<D>>;

    fn step<const D: usize>(
        &self,
        rate: f64,
        tensor: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Self::State<D>>,
    ) -> (Tensor<D>, Option<Self::State<D>>) {
        let state = state.map(|state| state.0);
        if !has_adam_step(&tensor) {
            let (tensor, state) = self.stock.step(rate, tensor, gradient, state);
            return (tensor, state.map(OnCpu));
        }
        let momentum = state.map(|state| state.momentum);
        let time = momentum.as_ref().map_or(0, |momentum| momentum.time) + 1;
        let step = adam::Step { rate: rate as f32, penalty: self.penalty, time };
        let moments = momentum.map(|momentum| [momentum.moment_1, momentum.moment_2]);
        let [tensor, mean, square] = match self.rows.lock().take() {
            Some(rows) => {
                let (shape, matrix) = (tensor.dims(), |x: Tensor<D>| x.flatten::<2>(0, D - 2));
                let (gradient, moments) = (matrix(gradient), moments.map(|both| both.map(matrix)));
                adam_step_of_rows(step, matrix(tensor), (&rows, gradient), moments)
                    .map(|x| x.reshape(shape))
            }
            None => adam_step(step, tensor, gradient, moments),
        };
        (tensor, Some(OnCpu(AdamState::new(AdaptiveMomentumState::new(time, mean, square)))))
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        OnCpu(Adam::to_device(state.0, device))
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::{TensorData, Tolerance};

    use super::*;

    #[test]
    fn the_fused_steps_equal_burns() {
        let waves = |seed: usize| {
            let values =
                (0..3 * 20_001).map(|index| ((index * (seed + 1)) as f32).sin().max(-0.5) + 0.5);
            Tensor::<2>::from_data(TensorData::new(values.collect(), [3, 20_001]), &Device::flex())
        };
        for adam in [0.0, 0.01].map(FusedAdam::new) {
            let (mut fused, mut stock) = ((waves(0), None), (waves(0), None));
            for step in 1..6 {
                fused = adam.step(0.01, fused.0, waves(step), fused.1);
                stock = adam.stock.step(0.01, stock.0, waves(step), stock.1);
            }
            let (state, [mut ours, mut burns]) =
                (fused.1.unwrap(), [(); 2].map(|()| StateSink::default()));
            state.state_flatten("7", &mut ours);
            state.0.state_flatten("7", &mut burns);
            assert!(ours.tensors == burns.tensors && ours.scalars == burns.scalars);
            let tolerance = Tolerance::rel_abs(1e-6, 1e-7);
            fused.0.into_data().assert_approx_eq::<f32>(&stock.0.into_data(), tolerance);
        }
    }
}
