//! What stands for the GPU in a build without one: types that have no values.

use burn::{Tensor, tensor::Device};
use graphfeed_graph::{Features, NodeId};
use graphfeed_kernels::adam::Step;

use crate::{Adjacency, Error, Result};

pub(crate) fn open(_: usize) -> Result<Device> {
    Err(Error::Invalid(
        "a GPU was asked for, but graphfeed was built for the CPU alone: build with `--features vulkan` or `--features cuda`, or set `train.device = \"cpu\"`".into(),
    ))
}

pub(crate) enum Gpu {}

impl Gpu {
    pub fn of(_: &Device) -> Option<Self> {
        None
    }

    pub fn wait_for<const D: usize>(&self, _: &Tensor<D>) -> Result<()> {
        match *self {}
    }

    pub fn adam<const D: usize>(&self, _: Step, _: [Tensor<D>; 4]) -> Option<[Tensor<D>; 3]> {
        match *self {}
    }

    pub fn upload_edges(&self, _: &Adjacency, _: bool) {
        match *self {}
    }
}

pub(crate) enum Table {}

impl Table {
    pub fn fits(_: &dyn Features, gpu: &Gpu) -> bool {
        match *gpu {}
    }

    pub fn upload(_: &dyn Features, gpu: &Gpu) -> Result<Self> {
        match *gpu {}
    }

    pub fn gather(&self, _: &[NodeId]) -> Result<Tensor<2>> {
        match *self {}
    }
}
