use burn::{
    Tensor,
    module::{Module, ModuleVisitor, Param},
    store::ModuleRecord,
    tensor::Bytes,
};

use crate::{Error, Result, device::wait_for};

/// A model's weights in burn's own file format.
pub(crate) fn weights_of(model: &impl Module) -> Result<Bytes> {
    let mut awaited = Awaited(Ok(()));
    model.visit(&mut awaited);
    awaited.0?;
    model.clone().into_record().into_bytes().map_err(unreadable)
}

/// The first failure of a GPU among the parameters.
struct Awaited(Result<()>);

impl ModuleVisitor for Awaited {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if self.0.is_ok() {
            self.0 = wait_for(&param.val());
        }
    }
}

pub(crate) fn with_weights<M: Module>(model: M, weights: Vec<u8>) -> Result<M> {
    let record = ModuleRecord::from_bytes(Bytes::from_bytes_vec(weights));
    record.and_then(|record| model.try_load_record(record)).map_err(unreadable)
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "the weights do not fit the model ({cause}); for a model of your own, use `SavedRun::load_into`"
    ))
}
