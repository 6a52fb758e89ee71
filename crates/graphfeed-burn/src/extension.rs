//! Runs a [`Kernel`] on burn's CPU backend, with autodiff. This is the only code that knows burn's
//! backend interface.

use std::sync::Arc;

use burn::{
    Tensor,
    backend::{
        Autodiff, Backend, Dispatch, DispatchDevice, Flex, TensorMetadata,
        autodiff::{
            checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
            grads::Gradients,
            ops::{Backward, Ops, OpsKind},
        },
        backend_extension,
        flex::FlexTensor,
        tensor::FloatTensor,
    },
    tensor::DType,
};
use graphfeed_sample::{Matrix, View};

use crate::{batch::data_from, kernels::Kernel};

/// Whether the kernels can run on this tensor.
pub(crate) fn has_kernels(x: &Tensor<2>) -> bool {
    x.dtype() == DType::F32 && matches!(x.device().inner().as_dispatch(), DispatchDevice::Flex(_))
}

#[track_caller]
pub(crate) fn run<const N: usize>(kernel: impl Kernel, inputs: [Tensor<2>; N]) -> Tensor<2> {
    assert!(
        inputs.iter().all(has_kernels),
        "graph operations need f32 tensors on `Device::flex()`"
    );
    let kernel = Arc::new(kernel);
    let mut inputs = inputs.into_iter().map(Tensor::into_dispatch);
    Tensor::from_dispatch(match (inputs.next(), inputs.next(), inputs.next()) {
        (Some(a), None, _) => Dispatch::unary(a, kernel),
        (Some(a), Some(b), None) => Dispatch::binary(a, b, kernel),
        (Some(a), Some(b), Some(c)) if N == 3 => Dispatch::ternary(a, b, c, kernel),
        _ => unreachable!("a kernel has 1 to 3 inputs"),
    })
}

#[backend_extension(Autodiff, Flex)]
trait KernelOps: Backend {
    fn unary(a: FloatTensor<Self>, kernel: Arc<dyn Kernel>) -> FloatTensor<Self>;
    fn binary(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        kernel: Arc<dyn Kernel>,
    ) -> FloatTensor<Self>;
    fn ternary(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        kernel: Arc<dyn Kernel>,
    ) -> FloatTensor<Self>;
}

/// The three arities, each passed on to `$run`.
macro_rules! kernel_ops {
    ($run:expr) => {
        fn unary(a: FloatTensor<Self>, kernel: Arc<dyn Kernel>) -> FloatTensor<Self> {
            $run(kernel, [a])
        }

        fn binary(
            a: FloatTensor<Self>,
            b: FloatTensor<Self>,
            kernel: Arc<dyn Kernel>,
        ) -> FloatTensor<Self> {
            $run(kernel, [a, b])
        }

        fn ternary(
            a: FloatTensor<Self>,
            b: FloatTensor<Self>,
            c: FloatTensor<Self>,
            kernel: Arc<dyn Kernel>,
        ) -> FloatTensor<Self> {
            $run(kernel, [a, b, c])
        }
    };
}

impl KernelOps for Flex {
    kernel_ops!(untracked);
}

impl<C: CheckpointStrategy> KernelOps for Autodiff<Flex, C> {
    kernel_ops!(tracked::<C, _>);
}

fn untracked<const N: usize>(kernel: Arc<dyn Kernel>, inputs: [FlexTensor; N]) -> FlexTensor {
    tensor(kernel.forward(&inputs.map(row_major).each_ref().map(view)))
}

fn tracked<C: CheckpointStrategy, const N: usize>(
    kernel: Arc<dyn Kernel>,
    inputs: [FloatTensor<Autodiff<Flex, C>>; N],
) -> FloatTensor<Autodiff<Flex, C>> {
    let nodes = inputs.each_ref().map(|input| input.node());
    let inputs = inputs.map(|input| row_major(input.into_primitive()));
    let output = untracked(kernel.clone(), inputs.clone());
    match KernelBackward(kernel).prepare::<C>(nodes).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish((inputs, output.clone()), output),
        OpsKind::UnTracked(step) => step.finish(output),
    }
}

#[derive(Debug)]
struct KernelBackward(Arc<dyn Kernel>);

impl<const N: usize> Backward<Flex, N> for KernelBackward {
    type State = ([FlexTensor; N], FlexTensor);

    fn backward(self, ops: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (inputs, output) = &ops.state;
        let gradient = row_major(gradients.consume::<Flex>(&ops.node));
        let needed = ops.parents.each_ref().map(Option::is_some);
        let results =
            self.0.backward(&inputs.each_ref().map(view), view(output), view(&gradient), &needed);
        for (parent, result) in ops.parents.iter().zip(results) {
            if let (Some(parent), Some(result)) = (parent, result) {
                gradients.register::<Flex>(parent.id, tensor(result));
            }
        }
    }
}

fn tensor(matrix: Matrix) -> FlexTensor {
    FlexTensor::from_data(data_from(matrix))
}

/// Copies only if the rows are not each in one piece, as after a transpose or a broadcast.
fn row_major(tensor: FlexTensor) -> FlexTensor {
    match tensor.layout().as_2d_strides() {
        Some((_, width, stride, 1)) if stride >= width as isize => tensor,
        _ => tensor.to_contiguous(),
    }
}

fn view(tensor: &FlexTensor) -> View<'_> {
    let [rows, width] = tensor.shape().dims();
    if rows * width == 0 {
        return View::new(&[], rows, width, width);
    }
    // The stride of an axis of length 1 is arbitrary.
    let stride = if rows > 1 { tensor.layout().strides()[0] as usize } else { width };
    View::new(&tensor.storage()[tensor.layout().start_offset()..], rows, width, stride)
}
