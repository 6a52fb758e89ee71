//! Turns the bytes of any ordinary NumPy number type into the type that a reader wants.

use bytemuck::Pod;
use graphfeed_graph::{MAX_NODES, NodeId};
use half::f16;
use npyz::{Endianness, TypeChar, TypeStr};

/// A type that arrays are read as.
pub(crate) trait Number: Pod {
    /// What a value must be, for the error when it is not.
    const MUST_BE: &str;

    fn from_integer(value: i128) -> Option<Self>;

    fn from_float(value: f64) -> Option<Self> {
        (value.fract() == 0.0).then(|| Self::from_integer(value as i128))?
    }
}

impl Number for i64 {
    const MUST_BE: &str = "a whole number";

    fn from_integer(value: i128) -> Option<Self> {
        value.try_into().ok()
    }
}

impl Number for NodeId {
    const MUST_BE: &str = "a whole number, at least 0 and below 4294967294";

    fn from_integer(value: i128) -> Option<Self> {
        (0..MAX_NODES as i128).contains(&value).then_some(Self(value as u32))
    }
}

impl Number for f32 {
    const MUST_BE: &str = "finite in single precision";

    fn from_integer(value: i128) -> Option<Self> {
        Self::from_float(value as f64)
    }

    fn from_float(value: f64) -> Option<Self> {
        Some(value as f32).filter(|value| value.is_finite())
    }
}

impl Number for f64 {
    const MUST_BE: &str = "a number";

    fn from_integer(value: i128) -> Option<Self> {
        Some(value as f64)
    }

    fn from_float(value: f64) -> Option<Self> {
        Some(value)
    }
}

/// Why bytes could not be decoded.
pub(crate) enum Undecodable {
    /// The type holds no numbers.
    Type,
    /// The value at this index, as written here, does not fit.
    Value(usize, String),
}

/// Fills `out` from as many values of type `dtype`.
pub(crate) fn decode<T: Number>(
    dtype: &TypeStr,
    bytes: &[u8],
    out: &mut [T],
) -> Result<(), Undecodable> {
    let big = dtype.endianness() == Endianness::Big;
    macro_rules! each {
        ($stored:ty, $convert:path) => {
            if big {
                convert(bytes, out, <$stored>::from_be_bytes, |value| $convert(value.into()))
            } else {
                convert(bytes, out, <$stored>::from_le_bytes, |value| $convert(value.into()))
            }
        };
    }
    match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Bool | TypeChar::Uint, 1) => each!(u8, T::from_integer),
        (TypeChar::Uint, 2) => each!(u16, T::from_integer),
        (TypeChar::Uint, 4) => each!(u32, T::from_integer),
        (TypeChar::Uint, 8) => each!(u64, T::from_integer),
        (TypeChar::Int, 1) => each!(i8, T::from_integer),
        (TypeChar::Int, 2) => each!(i16, T::from_integer),
        (TypeChar::Int, 4) => each!(i32, T::from_integer),
        (TypeChar::Int, 8) => each!(i64, T::from_integer),
        (TypeChar::Float, 2) => each!(f16, T::from_float),
        (TypeChar::Float, 4) => each!(f32, T::from_float),
        (TypeChar::Float, 8) => each!(f64, T::from_float),
        _ => Err(Undecodable::Type),
    }
}

#[inline]
fn convert<const SIZE: usize, Stored: ToString, T: Pod>(
    bytes: &[u8],
    out: &mut [T],
    read: impl Fn([u8; SIZE]) -> Stored,
    fit: impl Fn(Stored) -> Option<T>,
) -> Result<(), Undecodable> {
    let stored = bytes.as_chunks::<SIZE>().0;
    // No early exit, so that the loop vectorises.
    let mut all_fit = true;
    for (out, &bytes) in out.iter_mut().zip(stored) {
        let value = fit(read(bytes));
        all_fit &= value.is_some();
        *out = value.unwrap_or(T::zeroed());
    }
    let misfit = || stored.iter().position(|&bytes| fit(read(bytes)).is_none());
    match (!all_fit).then(misfit).flatten() {
        Some(index) => Err(Undecodable::Value(index, read(stored[index]).to_string())),
        None => Ok(()),
    }
}
