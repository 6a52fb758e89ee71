//! Users' ids: collected from tables in any order, numbered in sorted order, and looked up again.

mod lookup;
mod numbering;

use std::{
    hash::{BuildHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use compact_str::CompactString;
use foldhash::fast::RandomState;
use graphfeed_graph::{MAX_NODES, Name, memory};
use indexmap::{Equivalent, IndexMap, map::RawEntryApiV1};
pub use lookup::Lookup;
pub(crate) use numbering::{Numbering, lookalikes};

use crate::{Error, Result, text::cells};

/// Stands for an id until all ids are known.
pub(crate) type Token = u32;

/// Numbers below this are their own tokens, and cost a bit each. Other ids are hashed.
const DIRECT: Token = 1 << 27;

/// Hashed ids are looked up this many in a row, so that their cache misses overlap.
const LOOKUPS: usize = 128;

/// An id that owns its text.
#[derive(PartialEq, Eq)]
enum Key {
    Integer(i64),
    Text(CompactString),
}

impl Key {
    fn new(name: Name) -> Self {
        match name {
            Name::Integer(number) => Self::Integer(number),
            Name::Text(text) => Self::Text(text.into()),
        }
    }

    fn name(&self) -> Name<'_> {
        match self {
            Self::Integer(number) => Name::Integer(*number),
            Self::Text(text) => Name::Text(text),
        }
    }

    /// Whether this is text that cannot pass for a number, as `007` can.
    fn is_word(&self) -> bool {
        matches!(self, Self::Text(text) if !text.bytes().all(|byte| byte.is_ascii_digit()))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Equivalent<Key> for Name<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        *self == key.name()
    }
}

/// A set of tokens.
#[derive(Clone, Default)]
pub(crate) struct TokenSet {
    direct: Vec<u64>,
    /// Hashed tokens count up, so their number tells which exist.
    hashed: u32,
}

impl TokenSet {
    pub fn has(&self, token: Token) -> bool {
        match token.checked_sub(DIRECT) {
            Some(index) => index < self.hashed,
            None => {
                self.direct.get(token as usize / 64).is_some_and(|w| w >> (token % 64) & 1 == 1)
            }
        }
    }

    pub fn len(&self) -> usize {
        self.direct.iter().map(|word| word.count_ones() as usize).sum::<usize>()
            + self.hashed as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = Token> {
        let words = (0..).step_by(64).zip(&self.direct).filter(|(_, word)| **word != 0);
        let direct = words.flat_map(|(first, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        });
        direct.chain(DIRECT..DIRECT + self.hashed)
    }

    #[inline]
    fn add_direct(&mut self, token: Token) {
        let word = token as usize / 64;
        if word >= self.direct.len() {
            self.direct.resize(word + 1, 0);
        }
        self.direct[word] |= 1 << (token % 64);
    }
}

/// The distinct ids of one node type, or the names of classes or relations.
#[derive(Default)]
pub(crate) struct Ids {
    tokens: TokenSet,
    hashed: IndexMap<Key, (), RandomState>,
    /// The first id that is a word, with its file and line.
    first_word: Option<(Token, PathBuf, u64)>,
}

/// The ids in one column of some rows, read by a thread that cannot add to [`Ids`].
#[derive(Default)]
pub(crate) struct Pending {
    tokens: Vec<Token>,
    /// Each id that had no token yet, with its place among the tokens and its line.
    new: Vec<(usize, Key, u64)>,
    /// The same for ids that are still to be looked up.
    waiting: Vec<(usize, Key, u64)>,
}

impl Pending {
    #[inline(always)]
    pub fn push(&mut self, ids: &Ids, name: Name, line: u64) {
        match direct(name) {
            Some(token) => self.tokens.push(token),
            None => self.push_hashed(ids, name, line),
        }
    }

    fn push_hashed(&mut self, ids: &Ids, name: Name, line: u64) {
        self.waiting.push((self.tokens.len(), Key::new(name), line));
        self.tokens.push(DIRECT);
        if self.waiting.len() < LOOKUPS {
            return;
        }
        let hash = |at: usize| ids.hashed.hasher().hash_one(&self.waiting[at].1);
        // The first entry that the hash suggests is nearly always the one, and is not read yet.
        let suggest = |hash| ids.hashed.raw_entry_v1().index_from_hash(hash, |_| true);
        let suggested = std::array::from_fn::<_, LOOKUPS, _>(hash).map(suggest);
        let entry = |index: &usize| ids.hashed.get_index(*index).map(|(key, ())| key);
        let keys = suggested.each_ref().map(|index| index.as_ref().and_then(entry));
        keys.iter().flatten().for_each(|key| memory::prefetch_all(std::slice::from_ref(*key)));
        for (at, (place, key, line)) in self.waiting.drain(..).enumerate() {
            let is_right = keys[at] == Some(&key);
            match if is_right { suggested[at] } else { ids.hashed.get_index_of(&key) } {
                Some(index) => self.tokens[place] = DIRECT + index as Token,
                None => self.new.push((place, key, line)),
            }
        }
    }
}

#[inline(always)]
fn direct(name: Name) -> Option<Token> {
    match name {
        Name::Integer(number) if (0..DIRECT.into()).contains(&number) => Some(number as Token),
        _ => None,
    }
}

impl Ids {
    #[inline]
    fn token(&self, name: Name) -> Option<Token> {
        direct(name).or_else(|| Some(DIRECT + self.hashed.get_index_of(&name)? as Token))
    }

    pub fn tokens(&self) -> &TokenSet {
        &self.tokens
    }

    pub fn has(&self, name: Name) -> bool {
        self.token(name).is_some_and(|token| self.tokens.has(token))
    }

    /// Whether a cell holds one of the ids.
    pub fn has_cell(&self, cell: &str) -> bool {
        cells::name(cell.as_bytes()).is_ok_and(|name| self.has(name))
    }

    pub fn name(&self, token: Token) -> Name<'_> {
        match token.checked_sub(DIRECT) {
            Some(index) => self.hashed.get_index(index as usize).expect("a token of ours").0.name(),
            None => Name::Integer(token.into()),
        }
    }

    /// Adds an id that stands on a `line` of `path`; 0 if the file has no lines.
    pub fn add(&mut self, name: Name, path: &Path, line: u64) -> Result<Token> {
        let token = self.token(name).map_or_else(|| self.insert(Key::new(name), path, line), Ok)?;
        if token < DIRECT {
            self.tokens.add_direct(token);
        }
        Ok(token)
    }

    /// Adds the ids of some rows, which follow so many `lines` of `path`.
    pub fn absorb(&mut self, pending: Pending, path: &Path, lines: u64) -> Result<Vec<Token>> {
        let Pending { mut tokens, new, waiting } = pending;
        for (place, key, line) in new.into_iter().chain(waiting) {
            tokens[place] = self.insert(key, path, lines + line)?;
        }
        tokens.iter().filter(|&&token| token < DIRECT).for_each(|&t| self.tokens.add_direct(t));
        tokens.shrink_to_fit();
        Ok(tokens)
    }

    fn insert(&mut self, key: Key, path: &Path, line: u64) -> Result<Token> {
        if self.hashed.len() >= MAX_NODES - DIRECT as usize {
            return Err(Error::content(path, "there are too many distinct ids"));
        }
        let is_first_word = self.first_word.is_none() && key.is_word();
        let token = DIRECT + self.hashed.insert_full(key, ()).0 as Token;
        self.tokens.hashed = self.hashed.len() as u32;
        if is_first_word {
            self.first_word = Some((token, path.into(), line));
        }
        Ok(token)
    }

    /// Fails if a few words stand among numbers: far more often a bad row than a node.
    pub fn check_unmixed(&self) -> Result<()> {
        let Some((token, path, line)) = &self.first_word else { return Ok(()) };
        let words = self.hashed.keys().filter(|key| key.is_word()).count();
        let (word, count) = (self.name(*token).to_string(), self.tokens.len());
        let doubt = if words < count && cells::is_grouped(&word) {
            "seems to have a mark between its thousands; save ids without one"
        } else if words * 2 < count {
            "is no whole number, as most ids are; mend the row"
        } else {
            return Ok(());
        };
        let (id, advice) = (cells::shown(word.as_bytes()), cells::comment_advice(word.as_bytes()));
        let problem = format!("the id {id} {doubt}, or set `dataset.text_ids = true`{advice}");
        Err(Error::Content { path: path.clone(), line: Some(*line).filter(|&n| n > 0), problem })
    }
}
