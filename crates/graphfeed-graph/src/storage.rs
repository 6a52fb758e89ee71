use std::{fmt, ops::Deref, sync::Arc};

/// A shared, read-only array. Cloning copies no elements.
///
/// Anything that lends a slice can back it: a vector, or a range of a mapped file. Each dereference
/// is a virtual call, so hot loops take the slice once.
pub struct Storage<T>(Arc<dyn AsRef<[T]> + Send + Sync>);

impl<T> Storage<T> {
    /// Shares `owner`, which must lend the same slice every time.
    pub fn new(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(owner))
    }
}

impl<T> Deref for Storage<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        (*self.0).as_ref()
    }
}

impl<T> Clone for Storage<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + Sync + 'static> From<Vec<T>> for Storage<T> {
    fn from(values: Vec<T>) -> Self {
        Self::new(values)
    }
}

impl<T: Send + Sync + 'static> FromIterator<T> for Storage<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Send + Sync + 'static> Default for Storage<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: PartialEq> PartialEq for Storage<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T> fmt::Debug for Storage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({} values)", self.len())
    }
}
