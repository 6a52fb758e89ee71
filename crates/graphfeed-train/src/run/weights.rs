use burn::{module::Module, store::ModuleRecord, tensor::Bytes};

use crate::{Error, Result};

/// A model's weights in burn's own file format.
pub(crate) fn weights_of(model: &impl Module) -> Result<Vec<u8>> {
    Ok(model.clone().into_record().into_bytes().map_err(unreadable)?.to_vec())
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
