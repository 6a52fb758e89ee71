use std::{borrow::Cow, hash::BuildHasher};

use foldhash::fast::RandomState;
use graphfeed_graph::{Name, Names};
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::{DIRECT, Ids, Token};

/// Gives each id a row: numbers in rising order, then text. So no file's row order matters.
pub(crate) struct Numbering {
    pub count: usize,
    /// The id in each row, unless that is the row's number.
    pub names: Option<Names>,
    /// For each 64 direct tokens, which exist, and the row of the first that does.
    direct: Vec<(u64, u32)>,
    hashed: Vec<u32>,
}

impl Numbering {
    pub fn new(ids: &Ids) -> Self {
        let tokens = (DIRECT..DIRECT + ids.tokens.hashed).into_par_iter();
        let mut sorted: Vec<_> = tokens.map(|token| (ids.name(token), token)).collect();
        sorted.par_sort_unstable_by_key(|&(name, _)| name);
        let negative = sorted.partition_point(|&(name, _)| name < Name::Integer(0));
        let mut next = negative as u32;
        let place = |&word: &u64| {
            let first = next;
            next += word.count_ones();
            (word, first)
        };
        let direct = ids.tokens.direct.iter().map(place).collect();
        let mut hashed = vec![0; sorted.len()];
        for (row, (_, token)) in (0..negative as u32).chain(next..).zip(&sorted) {
            hashed[(token - DIRECT) as usize] = row;
        }
        let (below, above) = sorted.split_at(negative);
        let in_order = || {
            let direct = ids.tokens.iter().take_while(|&token| token < DIRECT);
            let [below, above] = [below, above].map(|part| part.iter().map(|&(name, _)| name));
            below.chain(direct.map(|token| ids.name(token))).chain(above)
        };
        let integer = |name| if let Name::Integer(number) = name { Some(number) } else { None };
        let names = if in_order().zip(0..).all(|(name, row)| name == Name::Integer(row)) {
            None
        } else if above.last().is_none_or(|&(name, _)| integer(name).is_some()) {
            Some(Names::integers(in_order().filter_map(integer)))
        } else {
            Some(Names::texts(in_order().map(|name| match name {
                Name::Text(text) => Cow::from(text),
                number => number.to_string().into(),
            })))
        };
        Self { count: ids.tokens.len(), names, direct, hashed }
    }

    #[inline]
    pub fn row(&self, token: Token) -> u32 {
        match token.checked_sub(DIRECT) {
            Some(index) => self.hashed[index as usize],
            None => {
                let (word, first) = self.direct[token as usize / 64];
                first + (word & !(u64::MAX << (token % 64))).count_ones()
            }
        }
    }

    /// Turns tokens into rows.
    pub fn renumber(&self, tokens: &mut [Token]) {
        if self.names.is_some() || !self.hashed.is_empty() {
            tokens.iter_mut().for_each(|token| *token = self.row(*token));
        }
    }
}

/// A note on two names that differ only in letter case, a `#`, a final point or their Unicode form.
pub(crate) fn lookalikes(names: &Names, what: &str) -> Option<String> {
    names.as_integers().is_none().then_some(())?;
    let hasher = RandomState::default();
    let plain = |row| {
        let Name::Text(text) = names.get(row) else { return None };
        let plain: Cow<str> = if text.is_ascii() { text.into() } else { text.nfkc().collect() };
        Some((
            hasher.hash_one(plain.to_lowercase().trim_start_matches('#').trim_end_matches('.')),
            row,
        ))
    };
    let mut rows: Vec<_> = (0..names.len()).into_par_iter().filter_map(plain).collect();
    rows.par_sort_unstable();
    let pair =
        rows.windows(2).filter(|pair| pair[0].0 == pair[1].0).min_by_key(|pair| pair[1].1)?;
    let [one, other] = [0, 1].map(|at| names.get(pair[at].1));
    Some(format!("`{one}` and `{other}` look alike, but count as two {what}"))
}
