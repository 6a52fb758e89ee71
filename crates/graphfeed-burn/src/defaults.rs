//! Tells whether a model has kept a provided method of [`GraphModel`](crate::GraphModel).
//!
//! Rust cannot ask that of a type, and a flag for models to set could be forgotten. So a provided
//! method leaves a note on its thread, with the model's type, as a model may wrap another.

use std::{any::type_name, cell::Cell};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    Embed,
    Inputs,
    Norm,
}

/// A method of one type of model.
pub(crate) type MethodOf = (&'static str, Method);

thread_local! {
    static LAST_RUN: Cell<Option<MethodOf>> = const { Cell::new(None) };
}

impl Method {
    pub fn of<M: ?Sized>(self) -> MethodOf {
        (type_name::<M>(), self)
    }
}

pub(crate) fn note_default(method: MethodOf) {
    LAST_RUN.set(Some(method));
}

/// The result of `call`, and whether that ended in the provided `method`.
pub(crate) fn watch<T>(method: MethodOf, call: impl FnOnce() -> T) -> (T, bool) {
    LAST_RUN.set(None);
    let result = call();
    (result, LAST_RUN.take() == Some(method))
}
