//! burn's Adam, with PyTorch's epsilon, and a state that can be restored without a GPU.

use burn::{
    Tensor,
    optim::{
        Adam, AdamConfig, AdamState, ModuleOptimizer, Optimizer, RecordState, StateSink,
        StateSource, decay::WeightDecayConfig,
    },
    tensor::Device,
};

/// PyTorch's, so that settings carry over. burn's own default is 1e-5.
const EPSILON: f32 = 1e-8;

pub(crate) fn adam(weight_decay: f64) -> ModuleOptimizer {
    let decay = (weight_decay > 0.0).then_some(WeightDecayConfig { penalty: weight_decay as f32 });
    OnCpu(AdamConfig::new().with_epsilon(EPSILON).with_weight_decay(decay).build()).into()
}

/// burn restores a state onto its default device. With a GPU feature that is the first GPU, even
/// if there is none or it is another rank's. This restores onto the CPU; the next step moves it.
#[derive(Clone)]
struct OnCpu<T>(T);

impl<const D: usize> RecordState for OnCpu<AdamState<D>> {
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        self.0.state_flatten(prefix, out);
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, _: &Device) -> Option<Self> {
        AdamState::state_unflatten(prefix, source, &Device::flex()).map(Self)
    }
}

impl Optimizer for OnCpu<Adam> {
    type State<const D: usize> = OnCpu<AdamState<D>>;

    fn step<const D: usize>(
        &self,
        rate: f64,
        tensor: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Self::State<D>>,
    ) -> (Tensor<D>, Option<Self::State<D>>) {
        let (tensor, state) = self.0.step(rate, tensor, gradient, state.map(|state| state.0));
        (tensor, state.map(OnCpu))
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        OnCpu(Adam::to_device(state.0, device))
    }
}
