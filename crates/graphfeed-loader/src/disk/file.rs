//! Rows out of a file, by merged reads that are all under way together.

use std::{fs::File, io, path::Path, sync::Arc};

use bytemuck::{cast_slice, cast_slice_mut};
use graphfeed_graph::{Error, Result, store::Element};
use half::{bf16, f16, slice::HalfFloatSliceExt};

/// A shorter gap holds no whole page, so reading through it asks nothing more of the disk, and
/// copying it costs about as much as another system call.
const LONGEST_GAP: usize = 4096;
/// A read of this size still fits the processor's second-level cache.
const LONGEST_READ: usize = 256 << 10;

/// A row's place in the file, and where its values go.
pub(super) type Request<'a> = (u32, &'a mut [f32]);

/// Rows that lie end to end in a file.
#[derive(Debug)]
pub(super) struct RowFile {
    file: Arc<File>,
    path: Arc<Path>,
    offset: u64,
    pub element: Element,
    pub width: usize,
}

impl RowFile {
    pub fn new(
        file: Arc<File>,
        path: Arc<Path>,
        offset: u64,
        element: Element,
        width: usize,
    ) -> Self {
        system::read_only_what_is_asked(&file);
        Self { file, path, offset, element, width }
    }

    /// Fills `requests`, which are sorted by place. `buffer` is working memory.
    ///
    /// The first pass takes what the page cache has and starts all other reads, so that the disk
    /// has a full queue while the second pass waits.
    pub fn read(&self, requests: &mut [Request], buffer: &mut Vec<u64>) -> Result<()> {
        let mut started = Vec::new();
        for run in self.runs(requests) {
            let (offset, bytes) = self.extent(run, buffer);
            match system::read_or_start(&self.file, bytes, offset) {
                true => self.deliver(bytes, run),
                false => started.push(run),
            }
        }
        for run in started {
            let (offset, bytes) = self.extent(run, buffer);
            system::read(&self.file, bytes, offset).map_err(|cause| self.error(cause, offset))?;
            self.deliver(bytes, run);
        }
        Ok(())
    }

    fn row_bytes(&self) -> usize {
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
        buffer.resize(buffer.len().max(len.div_ceil(8)), 0);
        (
            self.offset + u64::from(first) * self.row_bytes() as u64,
            &mut cast_slice_mut(buffer)[..len],
        )
    }

    fn deliver(&self, bytes: &[u8], run: &mut [Request]) {
        let (first, len) = (run[0].0, self.row_bytes());
        for (row, out) in run {
            decode(self.element, &bytes[(*row - first) as usize * len..][..len], out);
        }
    }

    fn error(&self, cause: io::Error, offset: u64) -> Error {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::content(
                &*self.path,
                format!("the file was cut short while in use: rows at byte {offset} are gone"),
            ),
            _ => Error::io(&*self.path)(cause),
        }
    }
}

/// `bytes` must be aligned for the element.
pub(super) fn decode(element: Element, bytes: &[u8], out: &mut [f32]) {
    match element {
        Element::F32 => out.copy_from_slice(cast_slice(bytes)),
        Element::F16 => cast_slice::<_, f16>(bytes).convert_to_f32_slice(out),
        Element::Bf16 => cast_slice::<_, bf16>(bytes).convert_to_f32_slice(out),
        Element::I64 => {
            out.iter_mut().zip(cast_slice::<_, i64>(bytes)).for_each(|(out, &n)| *out = n as f32);
        }
    }
}

/// Undoes [`decode`]: decoding the result gives `values` again.
pub(super) fn encode(element: Element, values: &[f32], out: &mut [u8]) {
    match element {
        Element::F32 => out.copy_from_slice(cast_slice(values)),
        Element::F16 => cast_slice_mut::<_, f16>(out).convert_from_f32_slice(values),
        Element::Bf16 => cast_slice_mut::<_, bf16>(out).convert_from_f32_slice(values),
        Element::I64 => {
            cast_slice_mut::<_, i64>(out).iter_mut().zip(values).for_each(|(n, &x)| *n = x as i64);
        }
    }
}

/// Advice that fails changes only the speed, and a real fault shows in [`system::read`].
mod system {
    use std::{fs::File, io};

    #[cfg(target_os = "linux")]
    pub fn read_only_what_is_asked(file: &File) {
        _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::Random);
    }

    /// Whether `bytes` could be filled without waiting.
    #[cfg(target_os = "linux")]
    pub fn read_or_start(file: &File, bytes: &mut [u8], offset: u64) -> bool {
        use rustix::{fs::Advice, io::ReadWriteFlags};
        let (len, buffers) = (bytes.len(), &mut [io::IoSliceMut::new(bytes)]);
        let is_read = rustix::io::preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT) == Ok(len);
        if !is_read {
            _ = rustix::fs::fadvise(
                file,
                offset,
                std::num::NonZero::new(len as u64),
                Advice::WillNeed,
            );
        }
        is_read
    }

    #[cfg(not(target_os = "linux"))]
    pub fn read_only_what_is_asked(_: &File) {}

    #[cfg(not(target_os = "linux"))]
    pub fn read_or_start(_: &File, _: &mut [u8], _: u64) -> bool {
        false
    }

    #[cfg(unix)]
    pub fn read(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
    }

    #[cfg(windows)]
    pub fn read(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        match std::os::windows::fs::FileExt::seek_read(file, bytes, offset)? {
            count if count == bytes.len() => Ok(()),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows_of(file: File, width: usize) -> RowFile {
        RowFile::new(file.into(), Path::new("rows.bin").into(), 0, Element::F32, width)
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
        assert!(matches!(error, Err(Error::Io { path, .. }) if path == Path::new("rows.bin")));
    }
}
