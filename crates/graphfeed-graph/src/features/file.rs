//! Rows out of a file, by merged reads that are all under way together.

use std::{fs::File, io, path::Path, sync::Arc};

use super::element::aligned_bytes;
use crate::{Element, Error, Result};

/// A shorter gap holds no whole page, so reading through it asks nothing more of the disk, and
/// copying it costs about as much as another system call.
const LONGEST_GAP: usize = 4096;
/// A read of this size still fits the processor's second-level cache.
const LONGEST_READ: usize = 256 << 10;

/// A row's place in the file, and where its values go.
pub(crate) type Request<'a> = (u32, &'a mut [f32]);

/// Rows that lie end to end in a file: a store's, or a [scratch file](crate::disk::ScratchFile).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowFile {
    /// The open file. Read from this: after another import, `path` names another file.
    pub file: Arc<File>,
    /// The name under which the file was opened.
    pub path: Arc<Path>,
    /// The byte at which row 0 starts.
    pub offset: u64,
    /// The type of the values.
    pub element: Element,
    /// The number of values in a row.
    pub width: usize,
}

impl RowFile {
    /// Fills `bytes` from `start` bytes after the start of row 0. Threads may call this together.
    pub fn read_bytes(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        let offset = self.offset + start;
        read_exact_at(&self.file, bytes, offset).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::content(
                &*self.path,
                format!("the file was cut short while in use: rows at byte {offset} are gone"),
            ),
            _ => Error::io(&*self.path)(cause),
        })
    }

    /// Writes rows from row `first` on. Threads may call this together.
    pub(crate) fn write_rows(&self, first: usize, bytes: &[u8]) -> Result<()> {
        let offset = self.offset + (first * self.row_bytes()) as u64;
        write_all_at(&self.file, bytes, offset).map_err(Error::io(&*self.path))
    }

    /// Fills `requests`, which are sorted by place. `buffer` is working memory.
    ///
    /// The first pass takes what the page cache has and starts all other reads, so that the disk
    /// has a full queue while the second pass waits.
    pub(crate) fn read(&self, requests: &mut [Request], buffer: &mut Vec<u64>) -> Result<()> {
        let mut started = Vec::new();
        for run in self.runs(requests) {
            let (start, bytes) = self.extent(run, buffer);
            match read_or_start(&self.file, bytes, self.offset + start) {
                true => self.deliver(bytes, run),
                false => started.push(run),
            }
        }
        for run in started {
            let (start, bytes) = self.extent(run, buffer);
            self.read_bytes(start, bytes)?;
            self.deliver(bytes, run);
        }
        Ok(())
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width * self.element.bytes()
    }

    fn runs<'a, 'b>(
        &self,
        requests: &'a mut [Request<'b>],
    ) -> impl Iterator<Item = &'a mut [Request<'b>]> {
        let furthest_step = (LONGEST_GAP - 1) / self.row_bytes() + 1;
        let most_rows = (LONGEST_READ / self.row_bytes()).max(1) as u32;
        requests.chunk_by_mut(move |(row, _), (next, _)| {
            (next - row) as usize <= furthest_step && row / most_rows == next / most_rows
        })
    }

    fn extent<'a>(&self, run: &[Request], buffer: &'a mut Vec<u64>) -> (u64, &'a mut [u8]) {
        let (first, last) = (run[0].0, run[run.len() - 1].0);
        let len = (last - first + 1) as usize * self.row_bytes();
        (u64::from(first) * self.row_bytes() as u64, aligned_bytes(buffer, len))
    }

    fn deliver(&self, bytes: &[u8], run: &mut [Request]) {
        let (first, len) = (run[0].0, self.row_bytes());
        for (row, out) in run {
            self.element.decode(&bytes[(*row - first) as usize * len..][..len], out);
        }
    }
}

// Advice that fails changes only the speed, and a real fault shows in `read_exact_at`.
cfg_select! {
    target_os = "linux" => {
        use rustix::{fs::{Advice, fadvise}, io::{ReadWriteFlags, preadv2}};

        pub(crate) fn read_only_what_is_asked(file: &File) {
            _ = fadvise(file, 0, None, Advice::Random);
        }

        /// Whether `bytes` could be filled without waiting.
        fn read_or_start(file: &File, bytes: &mut [u8], offset: u64) -> bool {
            let (len, buffers) = (bytes.len(), &mut [io::IoSliceMut::new(bytes)]);
            let is_read = preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT) == Ok(len);
            if !is_read {
                _ = fadvise(file, offset, std::num::NonZero::new(len as u64), Advice::WillNeed);
            }
            is_read
        }
    }
    _ => {
        pub(crate) fn read_only_what_is_asked(_: &File) {}

        fn read_or_start(_: &File, _: &mut [u8], _: u64) -> bool {
            false
        }
    }
}

pub(crate) fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset),
        windows => match std::os::windows::fs::FileExt::seek_read(file, bytes, offset)? {
            count if count == bytes.len() => Ok(()),
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => read_exact_at(file, &mut bytes[count..], offset + count as u64),
        },
    }
}

fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::FileExt::write_all_at(file, bytes, offset),
        windows => match std::os::windows::fs::FileExt::seek_write(file, bytes, offset)? {
            count if count == bytes.len() => Ok(()),
            0 => Err(io::ErrorKind::WriteZero.into()),
            count => write_all_at(file, &bytes[count..], offset + count as u64),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn rows_of(file: File, width: usize) -> RowFile {
        let path = Path::new("rows.bin").into();
        RowFile { file: file.into(), path, offset: 0, element: Element::F32, width }
    }

    #[test]
    fn near_rows_share_a_read_of_bounded_length() {
        let file = rows_of(tempfile::tempfile().unwrap(), 256);
        let mut requests = [0, 0, 1, 5, 10, 254, 255, 256].map(|row| (row, &mut [][..]));
        let lengths: Vec<_> = file.runs(&mut requests).map(|run| run.len()).collect();
        assert_eq!(lengths, [4, 1, 2, 1]);
    }

    #[test]
    fn a_read_error_names_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let write_only = File::create(folder.path().join("rows.bin")).unwrap();
        let error = rows_of(write_only, 1).read(&mut [(0, &mut [0.0])], &mut Vec::new());
        assert_matches!(error, Err(Error::Io { path, .. }) if path == Path::new("rows.bin"));
    }
}
