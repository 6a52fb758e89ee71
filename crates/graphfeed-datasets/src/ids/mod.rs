//! Users' ids: collected from tables in any order, numbered in sorted order, and looked up again.

mod hashed;
mod lookup;
mod numbering;

use std::path::{Path, PathBuf};

use graphfeed_graph::{MAX_NODES, Name};
use hashed::{Hashed, Key};
pub use lookup::Lookup;
pub(crate) use numbering::{Numbering, lookalikes};

use crate::{Error, Result, text::cells};

/// Stands for an id until all ids are known.
pub(crate) type Token = u32;

/// Numbers below this are their own tokens, and cost a bit each. Other ids are hashed.
const DIRECT: Token = 1 << 27;

/// Hashed ids are looked up this many in a row, so that their cache misses overlap.
const LOOKUPS: usize = 128;

/// Whether this is text that cannot pass for a number, as `007` can.
fn is_word(name: Name) -> bool {
    matches!(name, Name::Text(text) if !text.bytes().all(|byte| byte.is_ascii_digit()))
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
    hashed: Hashed,
    /// The first id that is a word, with its file and line.
    first_word: Option<(Token, PathBuf, u64)>,
}

/// The ids in one column of some rows, read by a thread that cannot add to [`Ids`].
#[derive(Default)]
pub(crate) struct Pending {
    tokens: Vec<Token>,
    /// The ids that had no token yet.
    new: Vec<Wanted>,
    /// The ids that are still to be looked up.
    waiting: Vec<Wanted>,
    /// The long texts of their keys.
    texts: String,
}

struct Wanted {
    key: Key,
    hash: u64,
    /// Its place among the tokens.
    place: usize,
    line: u64,
}

impl Pending {
    #[inline(always)]
    pub fn push(&mut self, ids: &Ids, name: Name, line: u64) {
        match direct(name) {
            Some(token) => self.tokens.push(token),
            None => self.push_hashed(ids, name, line),
        }
    }

    #[inline(always)]
    fn push_hashed(&mut self, ids: &Ids, name: Name, line: u64) {
        let (key, hash) = ids.hashed.key(name);
        let key = key.kept(name, &mut self.texts);
        self.waiting.push(Wanted { key, hash, place: self.tokens.len(), line });
        self.tokens.push(DIRECT);
        if self.waiting.len() == LOOKUPS {
            self.look_up(&ids.hashed);
        }
    }

    fn look_up(&mut self, hashed: &Hashed) {
        // Only in a tight loop do the misses of the TLB overlap too.
        self.waiting.iter().for_each(|id| hashed.prefetch(id.hash));
        if !self.texts.is_empty() {
            self.waiting.iter().for_each(|id| hashed.prefetch_text(id.key, id.hash));
        }
        for id in self.waiting.drain(..) {
            match hashed.find(id.key, id.hash, || id.key.name(&self.texts)) {
                Some(index) => self.tokens[id.place] = DIRECT + index,
                None => self.new.push(id),
            }
        }
    }
}

fn is_marked(name: Name) -> bool {
    matches!(name, Name::Text(text) if cells::after_mark(text.as_bytes()).is_some())
}

#[inline(always)]
fn direct(name: Name) -> Option<Token> {
    match name {
        Name::Integer(number) if (0..DIRECT.into()).contains(&number) => Some(number as Token),
        _ => None,
    }
}

impl Ids {
    pub fn tokens(&self) -> &TokenSet {
        &self.tokens
    }

    pub fn has(&self, name: Name) -> bool {
        if let Some(token) = direct(name) {
            return self.tokens.has(token);
        }
        let (key, hash) = self.hashed.key(name);
        self.hashed.find(key, hash, || name).is_some()
    }

    /// Whether an id starts like a comment.
    pub fn has_marked(&self) -> bool {
        self.first_word.is_some()
            && (0..self.hashed.len()).any(|at| is_marked(self.hashed.name(at)))
    }

    pub fn name(&self, token: Token) -> Name<'_> {
        match token.checked_sub(DIRECT) {
            Some(index) => self.hashed.name(index as usize),
            None => Name::Integer(token.into()),
        }
    }

    /// Adds an id that stands on a `line` of `path`; 0 if the file has no lines.
    pub fn add(&mut self, name: Name, path: &Path, line: u64) -> Result<Token> {
        let Some(token) = direct(name) else {
            return self.add_hashed(self.hashed.key(name), name, path, line);
        };
        self.tokens.add_direct(token);
        Ok(token)
    }

    /// Adds the ids of some rows, which follow so many `lines` of `path`.
    pub fn absorb(&mut self, pending: Pending, path: &Path, lines: u64) -> Result<Vec<Token>> {
        let Pending { mut tokens, mut new, waiting, texts } = pending;
        new.extend(waiting);
        for batch in new.chunks(LOOKUPS) {
            batch.iter().for_each(|id| self.hashed.prefetch(id.hash));
            for Wanted { key, hash, place, line } in batch {
                tokens[*place] =
                    self.add_hashed((*key, *hash), key.name(&texts), path, lines + line)?;
            }
        }
        tokens.iter().filter(|&&token| token < DIRECT).for_each(|&t| self.tokens.add_direct(t));
        tokens.shrink_to_fit();
        Ok(tokens)
    }

    fn add_hashed(
        &mut self,
        (key, hash): (Key, u64),
        name: Name,
        path: &Path,
        line: u64,
    ) -> Result<Token> {
        if let Some(index) = self.hashed.find(key, hash, || name) {
            return Ok(DIRECT + index);
        }
        if self.hashed.len() >= MAX_NODES - DIRECT as usize {
            return Err(Error::content(path, "there are too many distinct ids"));
        }
        let token = DIRECT + self.tokens.hashed;
        self.hashed.push(key, hash, name);
        self.tokens.hashed += 1;
        if self.first_word.is_none() && is_word(name) {
            self.first_word = Some((token, path.into(), line));
        }
        Ok(token)
    }

    /// Fails if a few words stand among numbers: far more often a bad row than a node.
    pub fn check_unmixed(&self) -> Result<()> {
        let Some((token, path, line)) = &self.first_word else { return Ok(()) };
        let words =
            (0..self.hashed.len()).filter(|&index| is_word(self.hashed.name(index))).count();
        let (word, count) = (self.name(*token).to_string(), self.tokens.len());
        let doubt = if words < count && cells::is_grouped(&word) {
            "seems to have a mark between its thousands; save ids without one"
        } else if words * 2 < count {
            "is no whole number, as most ids are; mend the row"
        } else {
            return Ok(());
        };
        let id = cells::shown(word.as_bytes());
        let problem = format!("the id {id} {doubt}, or add `--set dataset.text_ids=true`");
        Err(Error::Content { path: path.clone(), line: Some(*line).filter(|&n| n > 0), problem })
    }
}
