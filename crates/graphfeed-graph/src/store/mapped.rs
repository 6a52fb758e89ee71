//! The only place where a file is mapped.
#![allow(unsafe_code)]

use std::{fs::File, marker::PhantomData, ops::Range, path::Path, sync::Arc};

use bytemuck::Pod;
use memmap2::Mmap;

use crate::{Error, Result, Storage};

/// A read-only file in memory.
#[derive(Clone, Debug)]
pub struct Mapped {
    map: Arc<Mmap>,
    pub file: Arc<File>,
    pub path: Arc<Path>,
}

impl Mapped {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        // SAFETY: the bytes must not change while mapped. We only ever replace a store by renaming,
        // and mark it read-only so that other programs do not write into it by accident.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(path))?;
        Ok(Self { map: map.into(), file: file.into(), path: path.into() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// A range of the file as values, if it lies inside, is aligned and holds whole values.
    pub fn values<T: Pod + Send + Sync>(&self, range: Range<usize>) -> Option<Storage<T>> {
        bytemuck::try_cast_slice::<u8, T>(self.map.get(range.clone())?).ok()?;
        Some(Storage::new(Slice { file: self.clone(), range, element: PhantomData::<T> }))
    }
}

struct Slice<T> {
    file: Mapped,
    range: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> AsRef<[T]> for Slice<T> {
    fn as_ref(&self) -> &[T] {
        bytemuck::cast_slice(&self.file.bytes()[self.range.clone()])
    }
}
