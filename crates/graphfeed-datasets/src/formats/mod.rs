//! One reader for each published layout.

pub(crate) mod arrays;
