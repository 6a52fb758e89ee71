//! Tells whether a model has kept a provided method of [`GraphModel`](crate::GraphModel).
//!
//! Rust cannot ask that of a type, and a flag for models to set could be forgotten. So a provided
//! method leaves a note on its thread, with the model's type, as a model may wrap another.

use std::{any::type_name, cell::Cell};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Embed,
    Inputs,
    Norm,
}

thread_local! {
    static LAST_RUN: Cell<Option<(&'static str, Method)>> = const { Cell::new(None) };
}

pub(crate) fn note_default<M: ?Sized>(_model: &M, method: Method) {
    LAST_RUN.set(Some((type_name::<M>(), method)));
}

/// The result of `call`, and whether that ended in the model's provided `method`.
pub(crate) fn watch<M: ?Sized, T>(
    model: &M,
    method: Method,
    call: impl FnOnce(&M) -> T,
) -> (T, bool) {
    LAST_RUN.set(None);
    let result = call(model);
    (result, LAST_RUN.take() == Some((type_name::<M>(), method)))
}
