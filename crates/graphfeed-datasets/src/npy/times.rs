//! `datetime64` and `timedelta64` as seconds.

use jiff::{Span, civil::date, tz::Offset};
use npyz::{TimeUnits, TypeChar};

use super::Array;
use crate::Result;

/// NumPy's "not a time".
const NAT: i64 = i64::MIN;

impl Array {
    pub fn holds_dates(&self) -> bool {
        self.dtype.type_char() == TypeChar::DateTime
    }

    /// A list of times: numbers as they are, dates as seconds since 1970, and NaT as NaN.
    pub fn times(&self) -> Result<Vec<f64>> {
        let Some(unit) = self.dtype.time_units() else { return self.vector() };
        let mut counts = self.clone();
        let whole = format!("{}i8", self.dtype.endianness().to_str());
        counts.dtype = whole.parse().map_err(|cause| self.error(cause))?;
        let time = |count| match count {
            NAT => Ok(f64::NAN),
            _ => seconds(count, unit).ok_or_else(|| {
                self.error(format!("{count} of {} is beyond the year 9999", self.dtype))
            }),
        };
        counts.vector()?.into_iter().map(time).collect()
    }
}

fn seconds(count: i64, unit: TimeUnits) -> Option<f64> {
    let months = |months: i64| {
        let day = date(1970, 1, 1).checked_add(Span::new().try_months(months).ok()?).ok()?;
        Some(Offset::UTC.to_timestamp(day.into()).ok()?.as_second() as f64)
    };
    let whole = |each: f64| Some(count as f64 * each);
    // Whole seconds stay exact, although their nanoseconds exceed 53 bits.
    let parts = |of: i64| Some((count / of) as f64 + (count % of) as f64 / of as f64);
    match unit {
        TimeUnits::Year => months(count.checked_mul(12)?),
        TimeUnits::Month => months(count),
        TimeUnits::Week => whole(604_800.0),
        TimeUnits::Day => whole(86_400.0),
        TimeUnits::Hour => whole(3600.0),
        TimeUnits::Minute => whole(60.0),
        TimeUnits::Second => whole(1.0),
        TimeUnits::Millisecond => parts(10_i64.pow(3)),
        TimeUnits::Microsecond => parts(10_i64.pow(6)),
        TimeUnits::Nanosecond => parts(10_i64.pow(9)),
        TimeUnits::Picosecond => parts(10_i64.pow(12)),
        TimeUnits::Femtosecond => parts(10_i64.pow(15)),
        TimeUnits::Attosecond => parts(10_i64.pow(18)),
        _ => None,
    }
}
