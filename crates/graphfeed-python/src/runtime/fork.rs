//! A forked child has our memory, but none of our threads.

use std::{
    any::Any,
    cell::Cell,
    process,
    sync::{Mutex, PoisonError},
};

use graphfeed_loader::pause_workers;
use pyo3::prelude::*;

thread_local! {
    static PAUSE: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// Waits until no worker holds a lock, which the child could never take.
#[pyfunction]
pub fn before_fork() {
    drop(PAUSE.take());
    PAUSE.set(Some(Box::new(pause_workers())));
}

#[pyfunction]
pub fn after_fork() {
    drop(PAUSE.take());
}

/// A value with threads. It exists only in the process that made it, and never waits for them to end.
pub struct Threaded<T> {
    /// Never locked: the mutex only makes a class `Sync`, as Python requires.
    value: Mutex<Option<T>>,
    process: u32,
    abandon: fn(T),
}

impl<T> Threaded<T> {
    pub fn new(value: T, abandon: fn(T)) -> Self {
        Self { value: Mutex::new(Some(value)), process: process::id(), abandon }
    }

    /// `None` in a forked child.
    pub fn get(&mut self) -> Option<&mut T> {
        let value = self.value.get_mut().unwrap_or_else(PoisonError::into_inner);
        value.as_mut().filter(|_| self.process == process::id())
    }
}

impl<T> Drop for Threaded<T> {
    fn drop(&mut self) {
        let value = self.value.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        match value {
            Some(value) if self.process == process::id() => (self.abandon)(value),
            inherited => std::mem::forget(inherited),
        }
    }
}
