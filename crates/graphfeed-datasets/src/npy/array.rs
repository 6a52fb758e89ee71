//! An array in a file, read piece by piece and as often as needed.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use graphfeed_graph::{files::open_input, memory};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use zip::ZipArchive;

use super::dtype::{Number, Undecodable, decode};
use crate::{Error, Result};

/// Values are decoded this many at a time, while their bytes are still in the cache.
pub(crate) const PIECE: usize = 1 << 14;
/// NumPy's own reader stops at a header of this length.
const MAX_HEADER: usize = 10_000;
/// Deflate cannot shrink data further, so a member that claims more is lying.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// An `.npy` file or a member of an `.npz` file, of which only the header has been read.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    path: PathBuf,
    member: Option<String>,
    header_bytes: u64,
    pub dtype: TypeStr,
    pub shape: Vec<usize>,
    pub column_major: bool,
}

impl Array {
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_input(path)?;
        let bytes = file.metadata().map_err(Error::io(path))?.len();
        Self::from_header(path, None, file, bytes)
    }

    fn from_header(path: &Path, member: Option<&str>, from: impl Read, bytes: u64) -> Result<Self> {
        let fail = |problem: String| error(path, member, problem);
        let (header, header_bytes) = read_header(from).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => fail("it ends inside its header".into()),
            _ => fail(format!("this is not a NumPy array: {cause}")),
        })?;
        let dtype = match header.dtype() {
            DType::Plain(dtype) if !dtype.uses_pickled_array() => dtype,
            _ => return Err(fail("it holds Python objects or records, not plain values".into())),
        };
        let shape = header.shape();
        // An empty axis does not excuse the others: readers size their output by them.
        let size = dtype.num_bytes().unwrap_or(usize::MAX).max(1) as u64;
        let claimed = shape.iter().fold(size, |bytes, &len| bytes.saturating_mul(len.max(1)));
        let held = bytes.saturating_sub(header_bytes);
        if claimed > if shape.contains(&0) { PIECE as u64 * 64 } else { held } {
            return Err(fail(format!(
                "the header claims the shape {shape:?} of {dtype}, but {held} bytes follow; \
                 is the file cut short?"
            )));
        }
        Ok(Self {
            path: path.into(),
            member: member.map(String::from),
            header_bytes,
            dtype,
            shape: shape.iter().map(|&len| len as usize).collect(),
            column_major: header.order() == Order::Fortran,
        })
    }

    /// An `.npy` file, or from an `.npz` file its only array or the one under `key`.
    pub fn open_either(path: &Path, key: &str) -> Result<Self> {
        match crate::file_names::extension(path).as_str() {
            "npz" => Archive::open(path)?.main_array(key),
            _ => Self::open(path),
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// An error that names this array.
    pub fn error(&self, problem: impl ToString) -> Error {
        error(&self.path, self.member.as_deref(), problem.to_string())
    }

    /// Names this array in an error that names no file yet.
    pub fn blame(&self, error: Error) -> Error {
        match error {
            Error::Content { .. } | Error::Io { .. } => error,
            _ => self.error(error),
        }
    }

    pub fn wrong_shape(&self, expected: &str) -> Error {
        self.error(format!("the shape is {:?}, but must be {expected}", self.shape))
    }

    /// Lends a cursor that stands before the value with the index `start`, in stored order.
    pub fn read_from<R>(
        &self,
        start: usize,
        read: impl FnOnce(&mut Cursor) -> Result<R>,
    ) -> Result<R> {
        let size = self.dtype.num_bytes().unwrap_or(0);
        let skip = self.header_bytes + (start * size) as u64;
        let lend = |from: &mut dyn Read| {
            let mut cursor = Cursor { array: self, from, index: start, bytes: Vec::new() };
            let result = read(&mut cursor)?;
            // An archive compares its checksum when a member's end is read.
            if cursor.index == self.len() {
                cursor.from.read(&mut [0]).map_err(|cause| self.error(cause))?;
            }
            Ok(result)
        };
        let Some(member) = &self.member else {
            let mut file = File::open(&self.path).map_err(Error::io(&self.path))?;
            file.seek(SeekFrom::Start(skip)).map_err(Error::io(&self.path))?;
            return lend(&mut file);
        };
        let mut zip = open_zip(&self.path)?;
        let mut entry = zip.by_name(&format!("{member}.npy")).map_err(|cause| self.error(cause))?;
        io::copy(&mut (&mut entry).take(skip), &mut io::sink())
            .map_err(|cause| self.error(cause))?;
        lend(&mut entry)
    }

    /// Passes all values to `visit` in stored order, a piece at a time.
    pub fn pieces<T: Number>(&self, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        let mut piece = vec![T::zeroed(); PIECE.min(self.len())];
        self.read_from(0, |cursor| {
            (0..self.len()).step_by(PIECE).try_for_each(|start| {
                let piece = &mut piece[..PIECE.min(self.len() - start)];
                cursor.fill(piece)?;
                visit(piece)
            })
        })
    }

    /// All values, row after row.
    pub fn values<T: Number>(&self) -> Result<Vec<T>> {
        let mut values = memory::try_zeroed(self.len()).map_err(|cause| self.error(cause))?;
        match self.shape[..] {
            [rows, width] if self.column_major => {
                let mut places = (0..width).flat_map(|x| (0..rows).map(move |y| y * width + x));
                self.pieces(|piece| {
                    piece.iter().zip(&mut places).for_each(|(&value, at)| values[at] = value);
                    Ok(())
                })?;
            }
            _ => self.read_from(0, |cursor| {
                values.chunks_mut(PIECE).try_for_each(|piece| cursor.fill(piece))
            })?,
        }
        Ok(values)
    }

    /// The values of an array with one axis, not counting axes of length 1.
    pub fn vector<T: Number>(&self) -> Result<Vec<T>> {
        if self.shape.iter().filter(|&&len| len != 1).count() > 1 {
            return Err(self.wrong_shape("that of a list"));
        }
        self.values()
    }

    pub fn is_bool(&self) -> bool {
        self.dtype.type_char() == TypeChar::Bool
    }

    /// Whether the values are strings.
    pub fn is_text(&self) -> bool {
        matches!(self.dtype.type_char(), TypeChar::ByteStr | TypeChar::UnicodeStr)
    }

    /// The values of an array of strings, without the blanks around them.
    pub fn texts(&self) -> Result<Vec<String>> {
        let size = self.dtype.num_bytes().filter(|&size| size > 0 && self.is_text());
        let size = size.ok_or_else(|| self.error(format!("it holds {}, not text", self.dtype)))?;
        let is_big = self.dtype.endianness() == Endianness::Big;
        let code = if is_big { u32::from_be_bytes } else { u32::from_le_bytes };
        let text = |bytes: &[u8]| {
            let text = match self.dtype.type_char() {
                TypeChar::ByteStr => String::from_utf8(bytes.into()).ok(),
                _ => bytes.as_chunks().0.iter().map(|&unit| char::from_u32(code(unit))).collect(),
            };
            let text = text.ok_or_else(|| self.error("it holds text that is not Unicode"))?;
            Ok(text.trim_end_matches('\0').trim().to_string())
        };
        self.read_from(0, |cursor| {
            let next = |_| cursor.advance(1).and_then(|()| text(&cursor.bytes[..size]));
            (0..self.len()).map(next).collect()
        })
    }

    /// The index along each axis of the value stored at `index`.
    fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = self.shape.clone();
        let mut peel = |len: &mut usize| (*len, index) = (index % *len, index / *len);
        if self.column_major {
            position.iter_mut().for_each(&mut peel);
        } else {
            position.iter_mut().rev().for_each(&mut peel);
        }
        position
    }
}

/// A place in an open [`Array`].
pub(crate) struct Cursor<'a> {
    array: &'a Array,
    from: &'a mut dyn Read,
    index: usize,
    bytes: Vec<u8>,
}

impl Cursor<'_> {
    /// Reads the bytes of the next `count` values.
    fn advance(&mut self, count: usize) -> Result<()> {
        self.bytes.resize(count * self.array.dtype.num_bytes().unwrap_or(0), 0);
        self.index += count;
        self.from.read_exact(&mut self.bytes).map_err(|cause| self.array.error(cause))
    }

    /// Reads the next values.
    pub fn fill<T: Number>(&mut self, out: &mut [T]) -> Result<()> {
        let (array, start) = (self.array, self.index);
        self.advance(out.len())?;
        decode(&array.dtype, &self.bytes, out).map_err(|problem| match problem {
            Undecodable::Type => array.error(format!("it holds {}, not numbers", array.dtype)),
            Undecodable::Value(index, value) => array.error(format!(
                "the value at {:?} is {value}, but must be {}",
                array.position(start + index),
                T::MUST_BE
            )),
        })
    }
}

/// An `.npz` file.
pub(crate) struct Archive {
    pub path: PathBuf,
    pub keys: Vec<String>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let zip = open_zip(path)?;
        let key = |name: &str| name.strip_suffix(".npy").map(String::from);
        let keys = zip.file_names().filter_map(|name| key(&name.ok()?)).collect();
        Ok(Self { path: path.into(), keys })
    }

    /// The array under `key`, or the only array.
    pub fn main_array(&self, key: &str) -> Result<Array> {
        self.array(if let [only] = &self.keys[..] { only } else { key })
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }

    pub fn array(&self, key: &str) -> Result<Array> {
        let path = &self.path;
        if !self.has(key) {
            let known = self.keys.join(", ");
            return Err(Error::content(path, format!("it has no array `{key}`, only [{known}]")));
        }
        let file_bytes = path.metadata().map_err(Error::io(path))?.len();
        let mut zip = open_zip(path)?;
        let entry = zip.by_name(&format!("{key}.npy")).map_err(|e| Error::content(path, e))?;
        let bytes = entry.size().min(file_bytes.saturating_mul(MAX_DEFLATE_RATIO));
        Array::from_header(path, Some(key), entry, bytes)
    }
}

fn open_zip(path: &Path) -> Result<ZipArchive<BufReader<File>>> {
    let file = open_input(path)?;
    ZipArchive::new(BufReader::with_capacity(1 << 16, file))
        .map_err(|cause| Error::content(path, format!("this is not a whole .npz file: {cause}")))
}

fn error(path: &Path, member: Option<&str>, problem: String) -> Error {
    match member {
        Some(member) => Error::content(path, format!("array `{member}`: {problem}")),
        None => Error::content(path, problem),
    }
}

/// Returns the header and its length, after keeping from `npyz` what it cannot take: it allocates
/// any length claimed, and its time is exponential in the depth of brackets.
fn read_header(mut from: impl Read) -> io::Result<(NpyHeader, u64)> {
    let mut bytes = vec![0; 12];
    from.read_exact(&mut bytes)?;
    let (start, len) = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => (10, [a, b, 0, 0]),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => (12, [a, b, c, d]),
        _ => return Err(io::Error::other("it does not start as an .npy file does")),
    };
    let len = u32::from_le_bytes(len) as usize;
    if !(2..=MAX_HEADER).contains(&len) {
        return Err(io::Error::other(format!("its header claims {len} bytes")));
    }
    bytes.resize(start + len, 0);
    from.read_exact(&mut bytes[12..])?;
    // A time's unit stands in brackets too, as in `<M8[ns]`.
    let has_unit = bytes.windows(3).any(|code| code.eq_ignore_ascii_case(b"m8["));
    let brackets = bytes[start..].iter().filter(|byte| b"([{".contains(byte)).count();
    if brackets > 2 + usize::from(has_unit) {
        return Err(io::Error::other("its header describes records or is damaged"));
    }
    Ok((NpyHeader::from_reader(&bytes[..])?, bytes.len() as u64))
}
