use std::io::{self, Seek, Write};

use bytemuck::Pod;
use npyz::{AutoSerialize, WriterBuilder};
use zip::{CompressionMethod, DateTime, ZipWriter, write::SimpleFileOptions};

/// A number type that arrays are written in, such as `f32`, `i64` or `u8`.
pub trait Element: AutoSerialize + Pod {}

impl<T: AutoSerialize + Pod> Element for T {}

/// Writes a whole `.npy` file of row-major `values`.
pub fn write<T: Element>(out: &mut impl Write, shape: &[usize], values: &[T]) -> io::Result<()> {
    if shape.iter().product::<usize>() != values.len() {
        let problem = format!("{} values do not make the shape {shape:?}", values.len());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
    }
    write_header::<T>(out, shape)?;
    write_values(out, values)
}

/// Starts an `.npy` file. Calls of [`write_values`] must follow, until the shape is full.
pub fn write_header<T: Element>(out: &mut impl Write, shape: &[usize]) -> io::Result<()> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let options = npyz::WriteOptions::new_header_only().dtype(T::default_dtype()).shape(&shape);
    options.writer(out).write_header_only().map(drop)
}

/// Appends row-major values, of the type that [`write_header`] was given.
pub fn write_values<T: Element>(out: &mut impl Write, values: &[T]) -> io::Result<()> {
    out.write_all(bytemuck::cast_slice(values))
}

/// Writes an uncompressed `.npz` file. The same arrays always give the same bytes.
pub struct NpzWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> NpzWriter<W> {
    /// Starts an archive without arrays.
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new(out))
    }

    /// Adds the array that NumPy will find under the key `name`.
    pub fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> io::Result<()> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default())
            .large_file(size_of_val(values) > i32::MAX as usize);
        self.0.start_file(format!("{name}.npy"), options)?;
        write(&mut self.0, shape, values)
    }

    /// Writes the archive's directory, and returns the writer.
    pub fn finish(self) -> io::Result<W> {
        Ok(self.0.finish()?)
    }
}
