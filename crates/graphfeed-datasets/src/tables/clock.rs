//! How a file counts time.

use super::units::Scale;
use crate::{
    Error, Result,
    text::{
        Columns, TableFile,
        cells::{self, Problem},
    },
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
    let number = cells::number(text.as_bytes(), cells::shows_decimal_comma(text));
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
    decimal_comma: bool,
    /// Whether times are known to come out as seconds since 1970.
    has_dates: bool,
}

impl<'a> Clock<'a> {
    pub fn of_array(file: TableFile<'a>, format: Option<&'a str>) -> Result<Self> {
        if !matches!(format, None | Some(SERIAL | SECONDS)) {
            let problem = format!("an array's `time_format` is \"{SERIAL}\" or \"{SECONDS}\"");
            return Err(file.error(problem));
        }
        Ok(Self { file, format, decimal_comma: false, has_dates: format.is_some() })
    }

    pub fn of_column(
        file: TableFile<'a>,
        format: Option<&'a str>,
        columns: &Columns,
        at: usize,
    ) -> Self {
        let (decimal_comma, first) = (columns.decimal_comma, columns.cells(at).next());
        let is_number = cells::number(first.unwrap_or_default().as_bytes(), decimal_comma).is_ok();
        Self { file, format, decimal_comma, has_dates: format.is_some() || !is_number }
    }

    #[inline]
    pub fn read(&self, cell: &[u8]) -> Result<f64, Problem> {
        let number = || cells::number(cell, self.decimal_comma);
        let date = |format| cells::date(cell, format, self.file.key);
        let mixed = || {
            let (cell, advice) = (cells::shown(cell), advice(self.file.key));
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

fn advice(key: &str) -> String {
    format!(
        "set `{key}.time_format` to \"{SERIAL}\" if the numbers are a spreadsheet's serial dates, \
         or to \"{SECONDS}\" if they are seconds since 1970"
    )
}
