use std::fmt;

use rayon::slice::ParallelSliceMut;

use crate::{Error, Result, Storage};

/// What the user's files call one node or class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name<'a> {
    /// A whole number.
    Integer(i64),
    /// Any other text.
    Text(&'a str),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The original ids of nodes, or the names of classes, in our order. Cloning copies none.
#[derive(Clone, Debug, PartialEq)]
pub struct Names(pub(crate) NameValues);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NameValues {
    Integers(Storage<i64>),
    /// Name i is `bytes[offsets[i]..offsets[i + 1]]`, which is valid UTF-8.
    Texts {
        offsets: Storage<u64>,
        bytes: Storage<u8>,
    },
}

impl Names {
    /// Names that are all whole numbers.
    pub fn integers(numbers: impl IntoIterator<Item = i64>) -> Self {
        Self(NameValues::Integers(numbers.into_iter().collect()))
    }

    /// Names that are text.
    pub fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        for text in texts {
            bytes.extend(text.as_ref().as_bytes());
            offsets.push(bytes.len() as u64);
        }
        Self(NameValues::Texts { offsets: offsets.into(), bytes: bytes.into() })
    }

    /// Text names as a store holds them.
    pub(crate) fn from_packed(offsets: Storage<u64>, bytes: Storage<u8>) -> Result<Self> {
        let starts_a_character = |text: &str, at: u64| text.is_char_boundary(at as usize);
        let is_sound = !offsets.is_empty()
            && offsets.is_sorted()
            && str::from_utf8(&bytes)
                .is_ok_and(|text| offsets.iter().all(|&at| starts_a_character(text, at)));
        if !is_sound {
            return Err(Error::Invalid("names must be UTF-8, at rising offsets".into()));
        }
        Ok(Self(NameValues::Texts { offsets, bytes }))
    }

    /// How many names there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            NameValues::Integers(numbers) => numbers.len(),
            NameValues::Texts { offsets, .. } => offsets.len() - 1,
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names as numbers, if they are.
    pub fn as_integers(&self) -> Option<&[i64]> {
        match &self.0 {
            NameValues::Integers(numbers) => Some(numbers),
            NameValues::Texts { .. } => None,
        }
    }

    /// One name. Panics if there is no such row.
    pub fn get(&self, row: usize) -> Name<'_> {
        match &self.0 {
            NameValues::Integers(numbers) => Name::Integer(numbers[row]),
            NameValues::Texts { offsets, bytes } => {
                let text = &bytes[offsets[row] as usize..offsets[row + 1] as usize];
                Name::Text(str::from_utf8(text).expect("names were checked"))
            }
        }
    }

    /// The name in `row`, or the row's number where there are no names.
    pub fn or_row(names: Option<&Self>, row: usize) -> Name<'_> {
        names.map_or(Name::Integer(row as i64), |names| names.get(row))
    }

    /// Every name, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Name<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// A name that stands more than once, if there is one.
    pub fn repeated(&self) -> Option<Name<'_>> {
        if self.iter().is_sorted_by(|one, next| one < next) {
            return None;
        }
        let mut sorted = Vec::from_iter(self.iter());
        sorted.par_sort_unstable();
        sorted.array_windows().find_map(|&[one, next]| (one == next).then_some(one))
    }

    pub(crate) fn selected(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self.as_integers() {
            Some(numbers) => Self::integers(rows.map(|row| numbers[row])),
            None => Self::texts(rows.map(|row| self.get(row).to_string())),
        }
    }
}
