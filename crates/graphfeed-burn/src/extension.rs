//! Runs an [`Operation`] on one of burn's backends, with autodiff. This, `cpu` and `gpu` are the only
//! code that knows burn's backend interface.

use std::cell::Cell;

#[cfg(feature = "gpu")]
use burn::backend::Cube;
use burn::{
    Tensor,
    backend::{
        Autodiff, Backend, Dispatch, DispatchDevice, Flex,
        autodiff::{
            checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
            grads::Gradients,
            ops::{Backward, Ops, OpsKind},
        },
        backend_extension,
        tensor::FloatTensor,
    },
    tensor::DType,
};

use crate::{gpu::Gpu, operation::Operation};

/// Whether the kernels can run on this tensor.
pub(crate) fn has_kernels(x: &Tensor<2>) -> bool {
    match x.device().inner().as_dispatch() {
        DispatchDevice::Flex(_) => matches!(x.dtype(), DType::F32 | DType::BF16),
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(_) => x.dtype() == DType::F32,
        _ => false,
    }
}

/// Whether the kernels that only the CPU has can run on this tensor.
pub(crate) fn has_cpu_kernels(x: &Tensor<2>) -> bool {
    has_kernels(x) && Gpu::of(&x.device()).is_none()
}

#[track_caller]
pub(crate) fn run<const N: usize>(operation: Operation, inputs: [Tensor<2>; N]) -> Tensor<2> {
    assert!(
        inputs.iter().all(has_kernels),
        "graph operations need f32 or bf16 tensors on `Device::flex()` or, with a GPU feature, f32 tensors on a GPU"
    );
    let mut inputs = inputs.into_iter().map(Tensor::into_dispatch);
    Tensor::from_dispatch(match (inputs.next(), inputs.next(), inputs.next()) {
        (Some(a), None, _) => Dispatch::unary(a, operation),
        (Some(a), Some(b), None) => Dispatch::binary(a, b, operation),
        (Some(a), Some(b), Some(c)) if N == 3 => Dispatch::ternary(a, b, c, operation),
        _ => unreachable!("an operation has 1 to 3 inputs"),
    })
}

/// A backend that has the operations. Shapes are checked by the caller.
pub(crate) trait Kernels: Backend {
    /// The tensor in the layout that the kernels take; a copy only if it has another.
    fn row_major(tensor: FloatTensor<Self>) -> FloatTensor<Self>;

    fn forward<const N: usize>(
        operation: &Operation,
        inputs: &[FloatTensor<Self>; N],
    ) -> FloatTensor<Self>;

    /// The gradient of each input. It may leave out those that are not `needed`.
    fn backward<const N: usize>(
        operation: &Operation,
        inputs: &[FloatTensor<Self>; N],
        output: &FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        needed: &[bool],
    ) -> Vec<Option<FloatTensor<Self>>>;
}

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "gpu"))]
trait KernelOps: Backend {
    fn unary(a: FloatTensor<Self>, operation: Operation) -> FloatTensor<Self>;
    fn binary(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        operation: Operation,
    ) -> FloatTensor<Self>;
    fn ternary(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        operation: Operation,
    ) -> FloatTensor<Self>;
}

/// The three arities, each passed on to `$run`.
macro_rules! kernel_ops {
    ($run:expr) => {
        fn unary(a: FloatTensor<Self>, operation: Operation) -> FloatTensor<Self> {
            $run(operation, [a])
        }

        fn binary(
            a: FloatTensor<Self>,
            b: FloatTensor<Self>,
            operation: Operation,
        ) -> FloatTensor<Self> {
            $run(operation, [a, b])
        }

        fn ternary(
            a: FloatTensor<Self>,
            b: FloatTensor<Self>,
            c: FloatTensor<Self>,
            operation: Operation,
        ) -> FloatTensor<Self> {
            $run(operation, [a, b, c])
        }
    };
}

impl KernelOps for Flex {
    kernel_ops!(untracked::<Self, _>);
}

#[cfg(feature = "gpu")]
impl KernelOps for Cube {
    kernel_ops!(untracked::<Self, _>);
}

impl<B: Kernels, C: CheckpointStrategy> KernelOps for Autodiff<B, C> {
    kernel_ops!(tracked::<B, C, _>);
}

fn untracked<B: Kernels, const N: usize>(
    operation: Operation,
    inputs: [FloatTensor<B>; N],
) -> FloatTensor<B> {
    B::forward(&operation, &inputs.map(B::row_major))
}

fn tracked<B: Kernels, C: CheckpointStrategy, const N: usize>(
    mut operation: Operation,
    inputs: [FloatTensor<Autodiff<B, C>>; N],
) -> FloatTensor<Autodiff<B, C>> {
    thread_local! {
        /// The node that this thread's latest ReLU made.
        static RECTIFIED: Cell<Option<u64>> = const { Cell::new(None) };
    }
    if let Operation::Dense { reads_rectified, .. } = &mut operation {
        *reads_rectified = RECTIFIED.get() == Some(inputs[0].id().value);
    }
    let rectifies = operation.rectifies();
    let nodes = inputs.each_ref().map(|input| input.node());
    let inputs = inputs.map(|input| B::row_major(input.into_primitive()));
    let output = B::forward(&operation, &inputs);
    let mut inputs = inputs.map(Some);
    inputs[0].take_if(|_| !operation.needs_input());
    let kept = (inputs, operation.needs_output().then(|| output.clone()));
    let output = match Backward::<B, N>::prepare::<C>(operation, nodes).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(kept, output),
        OpsKind::UnTracked(step) => step.finish(output),
    };
    if rectifies {
        RECTIFIED.set(Some(output.id().value));
    }
    output
}

impl<B: Kernels, const N: usize> Backward<B, N> for Operation {
    /// The inputs and the output, unless the gradient does not depend on them.
    type State = ([Option<FloatTensor<B>>; N], Option<FloatTensor<B>>);

    fn backward(self, ops: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = B::row_major(gradients.consume::<B>(&ops.node));
        // What was not kept is asked only for its type and device, and the output for its shape.
        let kept = |tensor: Option<FloatTensor<B>>| tensor.unwrap_or_else(|| gradient.clone());
        let (inputs, output) = (&ops.state.0.map(kept), &kept(ops.state.1));
        let needed = ops.parents.each_ref().map(Option::is_some);
        let results = <B as Kernels>::backward(&self, inputs, output, gradient, &needed);
        for (parent, result) in ops.parents.iter().zip(results) {
            if let (Some(parent), Some(result)) = (parent, result) {
                gradients.register::<B>(parent.id, result);
            }
        }
    }
}
