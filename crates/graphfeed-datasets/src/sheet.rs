//! Results as CSV, under the user's own ids and class names.

use std::io::{self, Write};

use graphfeed_graph::Name;

use crate::text::cells::FORMULA_STARTS;

/// What to put before `name` so that a spreadsheet does not run it: an apostrophe, or nothing.
pub fn formula_guard(name: Name) -> &'static str {
    let is_formula = |text: &str| text.starts_with(FORMULA_STARTS) && text.parse::<i64>().is_err();
    if matches!(name, Name::Text(text) if is_formula(text)) { "'" } else { "" }
}

/// Writes CSV in which users' text stays text when a spreadsheet opens it.
///
/// Text that would be run as a formula gets an apostrophe before it, which our readers take off.
pub struct Sheet<W: Write> {
    csv: csv::Writer<W>,
    cell: Vec<u8>,
}

impl<W: Write> Sheet<W> {
    /// Starts a sheet with its header.
    pub fn new<'a>(out: W, header: impl IntoIterator<Item = Name<'a>>) -> io::Result<Self> {
        let mut sheet = Self { csv: csv::Writer::from_writer(out), cell: Vec::new() };
        sheet.row(header, [])?;
        Ok(sheet)
    }

    /// Adds a row of ids or other names, then numbers. It must be as long as the header.
    pub fn row<'a>(
        &mut self,
        names: impl IntoIterator<Item = Name<'a>>,
        numbers: impl IntoIterator<Item = f32>,
    ) -> io::Result<()> {
        for name in names {
            self.put(format_args!("{}{name}", formula_guard(name)))?;
        }
        numbers.into_iter().try_for_each(|number| self.put(format_args!("{number:?}")))?;
        self.csv.write_record(None::<&[u8]>).map_err(with_its_kind)
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.csv.flush()
    }

    fn put(&mut self, cell: std::fmt::Arguments) -> io::Result<()> {
        self.cell.clear();
        self.cell.write_fmt(cell)?;
        self.csv.write_field(&self.cell).map_err(with_its_kind)
    }
}

/// The crate's own conversion would hide a broken pipe or a full disk.
fn with_its_kind(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
