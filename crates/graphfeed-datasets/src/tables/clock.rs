//! How a file counts time.

use crate::{
    Error, Result,
    config::TableFile,
    text::{
        Columns,
        cells::{self, Problem},
    },
    units::Scale,
};

/// The `time_format` of a spreadsheet's serial dates, which count days from 1899-12-30.
const SERIAL: &str = "spreadsheet";
const SERIAL_OF_1970: f64 = 25_569.0;
/// The `time_format` of seconds since 1970.
const SECONDS: &str = "%s";

/// Reads a time as a column without a `time_format` does: a number as it is, and a date as seconds
/// since 1970 in UTC.
pub fn parse_time(text: &str) -> Result<f64> {
    let text = text.trim();
    let number = cells::number(text.as_bytes(), cells::proven_mark(text) == Some(','));
    number.or_else(|_| cells::date(text.as_bytes(), None, "")).map_err(|_| {
        Error::Invalid(format!(
            "{} is neither a number nor a date that can be read only one way, such as 2024-02-01",
            cells::shown(text.as_bytes())
        ))
    })
}

/// Reads the times of one file.
pub(super) struct Clock<'a> {
    file: TableFile<'a>,
    format: Option<&'a str>,
    /// The option that would give it a format.
    option: String,
    /// Whether times are known to come out as seconds since 1970.
    has_dates: bool,
}

impl<'a> Clock<'a> {
    pub fn of_array(file: TableFile<'a>, format: Option<&'a str>) -> Result<Self> {
        if !matches!(format, None | Some(SERIAL | SECONDS)) {
            let problem = format!("an array's `time_format` is \"{SERIAL}\" or \"{SECONDS}\"");
            return Err(file.error(problem));
        }
        Ok(Self { file, format, option: String::new(), has_dates: format.is_some() })
    }

    pub fn of_column(columns: &Columns<'a>, at: usize, format: Option<&'a str>) -> Self {
        let (file, first) = (columns.file, columns.cells(at).next().unwrap_or_default());
        let is_number = cells::is_grouped(first) || columns.number(at, first.as_bytes()).is_ok();
        let option = file.set(&[("time_format", "%d/%m/%Y %H:%M")]);
        Self { file, format, option, has_dates: format.is_some() || !is_number }
    }

    /// The time in a `cell` of the column `at`.
    #[inline]
    pub fn read(&self, columns: &Columns, at: usize, cell: &[u8]) -> Result<f64, Problem> {
        let number = || columns.number(at, cell);
        let date = |format| cells::date(cell, format, &self.option);
        let mixed = || {
            let (cell, advice) = (cells::shown(cell), advice(&self.file));
            format!("the times mix dates and plain numbers, from {cell} on; {advice}")
        };
        match self.format {
            Some(SERIAL | SECONDS) => (number().map(|number| self.convert(number)))
                .or_else(|problem| date(None).map_err(|_| problem)),
            Some(format) => date(Some(format)),
            None if self.has_dates => date(None).map_err(|e| number().map_or(e, |_| mixed())),
            None => number().map_err(|e| date(None).map_or(e, |_| mixed())),
        }
    }

    pub fn convert(&self, number: f64) -> f64 {
        match self.format {
            // A fraction of a day is not exact beyond milliseconds.
            Some(SERIAL) => ((number - SERIAL_OF_1970) * 86_400e3).round() / 1e3,
            _ => number,
        }
    }

    pub fn scale(&self, times: &[f64]) -> Scale {
        let mut scale = Scale::of(self.file.path.display(), times);
        (scale.key, scale.has_dates) = (Some(self.file.key.into()), self.has_dates);
        scale
    }
}

fn advice(file: &TableFile) -> String {
    let [serial, seconds] = [SERIAL, SECONDS].map(|format| file.set(&[("time_format", format)]));
    format!(
        "add {serial} if the numbers are a spreadsheet's serial dates, \
         or {seconds} if they are seconds since 1970"
    )
}
