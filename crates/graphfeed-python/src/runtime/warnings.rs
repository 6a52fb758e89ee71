//! Collects the warnings that the library logs, to issue them as Python's.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex, PoisonError},
};

use pyo3::{exceptions::PyUserWarning, prelude::*};
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

/// Past the package's own frame, to its caller's.
const STACK_LEVEL: usize = 2;

#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn issue(self, py: Python<'_>) -> PyResult<()> {
        let messages = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for message in messages {
            let arguments = (message, py.get_type::<PyUserWarning>(), STACK_LEVEL);
            py.import("warnings")?.call_method1("warn", arguments)?;
        }
        Ok(())
    }
}

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= Level::WARN
    }

    fn event(&self, event: &Event) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                self.0.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{value:?}"));
            }
        });
    }

    // No span is enabled, so these are never called.
    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
