//! How a file counts time, and whether the files of a data set agree on it.

use std::path::Path;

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
        Scale {
            key: Some(self.file.key.into()),
            has_dates: self.has_dates,
            ..Scale::of(self.file.path, times)
        }
    }
}

fn advice(key: &str) -> String {
    format!(
        "set `{key}.time_format` to \"{SERIAL}\" if the numbers are a spreadsheet's serial dates, \
         or to \"{SECONDS}\" if they are seconds since 1970"
    )
}

/// What is known of the unit of one file's times.
pub(crate) struct Scale {
    place: String,
    /// The file's key in a config, if it takes a `time_format`.
    key: Option<String>,
    has_dates: bool,
    earliest: f64,
    latest: f64,
}

impl Scale {
    pub fn of(place: &Path, times: &[f64]) -> Self {
        let latest = times.iter().copied().fold(f64::MIN, f64::max);
        let earliest = times.iter().copied().fold(f64::MAX, f64::min);
        Self { place: place.display().to_string(), key: None, has_dates: false, earliest, latest }
    }

    /// Whether the times are dates, or end between 1973 and 2286 if they are seconds.
    fn fits_seconds(&self) -> bool {
        self.has_dates || (1e8..1e10).contains(&self.latest)
    }

    /// Fails if one file's times cannot be compared with another's.
    pub fn check_alike(all: &[Self]) -> Result<()> {
        for odd in all.iter().filter(|scale| !scale.fits_seconds()) {
            // As seconds, all of them would lie after the year 5000.
            if (1e11..=odd.latest).contains(&odd.earliest)
                && let Some(other) =
                    all.iter().find(|other| !other.has_dates && other.fits_seconds())
            {
                return Err(Error::Invalid(format!(
                    "{}: its times start at {}, as milliseconds or finer units since 1970 do, \
                     but those of {} end at {}, as seconds do; save both in one unit",
                    odd.place, odd.earliest, other.place, other.latest
                )));
            }
            // From 1954 to 2064.
            let fits_serials = (2e4..6e4).contains(&odd.latest);
            let differs = |other: &&Self| {
                (other.has_dates && odd.key.is_some()) || (fits_serials && other.fits_seconds())
            };
            let Some(other) = all.iter().find(differs) else { continue };
            return Err(Error::Invalid(format!(
                "{}: its times are plain numbers up to {}, but those of {} are dates; {}",
                odd.place,
                odd.latest,
                other.place,
                odd.key.as_deref().map_or("save them as seconds since 1970".into(), advice)
            )));
        }
        Ok(())
    }
}
