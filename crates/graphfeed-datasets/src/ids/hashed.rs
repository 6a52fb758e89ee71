//! A hash table of ids in which a number or a short text is found with one cache miss.
//!
//! A general map takes three, one after another, and cannot be told to prefetch.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use graphfeed_graph::{Name, memory};

const INLINE: usize = 12;
/// The last byte of a key that is no inline text. UTF-8 has neither.
const INTEGER: u8 = 0xff;
const LONG: u8 = 0xfe;

/// An id in 12 bytes: a number, a text padded with NULs, or the place of a long text among others
/// and three bytes of its hash. No id holds a NUL.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Key(u64, u32);

impl Key {
    #[inline(always)]
    fn new(word: u64, rest: u32) -> Self {
        Self(word.to_le(), rest.to_le())
    }

    #[inline(always)]
    fn tag(self) -> u8 {
        self.1.to_ne_bytes()[3]
    }

    /// The same id, with its text added to `texts` if it is long.
    #[inline(always)]
    pub fn kept(self, name: Name, texts: &mut String) -> Self {
        let (LONG, Name::Text(text)) = (self.tag(), name) else { return self };
        let key = Self((texts.len() as u64).to_le(), self.1);
        texts.push_str(text);
        texts.push('\0');
        key
    }

    /// The id, given the `texts` in which it was [kept](Self::kept).
    #[inline]
    pub fn name<'a>(&'a self, texts: &'a str) -> Name<'a> {
        let text = match self.tag() {
            INTEGER => return Name::Integer(u64::from_le(self.0) as i64),
            LONG => &texts[self.place()..],
            _ => str::from_utf8(bytemuck::bytes_of(self)).expect("it was made of text"),
        };
        Name::Text(&text[..memchr::memchr(0, text.as_bytes()).unwrap_or(text.len())])
    }

    #[inline(always)]
    fn place(self) -> usize {
        u64::from_le(self.0) as usize
    }
}

/// A key, and its number counted from 1; 0 in a free slot.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Slot(Key, u32);

/// Numbers distinct ids in the order in which they come.
#[derive(Default)]
pub(super) struct Hashed {
    keys: Vec<Key>,
    texts: String,
    /// Probed linearly. Their number is 0 or a power of two, and a third are free.
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl Hashed {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn name(&self, index: usize) -> Name<'_> {
        self.keys[index].name(&self.texts)
    }

    /// The key of `name`, not yet [kept](Key::kept), and its hash.
    #[inline(always)]
    pub fn key(&self, name: Name) -> (Key, u64) {
        let (word, rest) = match name {
            Name::Integer(number) => (number as u64, u32::from(INTEGER) << 24),
            Name::Text(text) if text.len() > INLINE => {
                let hash = self.hasher.hash_one(text);
                return (Key::new(0, u32::from(LONG) << 24 | (hash >> 40) as u32), hash);
            }
            // Two loads that overlap are faster than a copy of unknown length.
            Name::Text(text) => match (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
            {
                (Some(first), Some(last)) => {
                    let rest = u64::from(u32::from_le_bytes(*last)) >> (8 * (INLINE - text.len()));
                    (u64::from_le_bytes(*first), rest as u32)
                }
                _ => (text.bytes().rfold(0, |word, byte| word << 8 | u64::from(byte)), 0),
            },
        };
        (Key::new(word, rest), self.hasher.hash_one((word, rest)))
    }

    /// Starts to load the slot at which a search begins.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        memory::prefetch(&self.slots, hash as usize & self.slots.len().wrapping_sub(1));
    }

    /// Starts to load the long text that a search will compare.
    #[inline]
    pub fn prefetch_text(&self, key: Key, hash: u64) {
        if key.tag() == LONG
            && let Ok(Slot(found, _)) = self.probe(hash, |other| other.1 == key.1)
        {
            memory::prefetch(self.texts.as_bytes(), found.place());
            memory::prefetch(self.texts.as_bytes(), found.place() + 48);
        }
    }

    /// The number of an id. Its `name` is asked for only if it is long.
    #[inline(always)]
    pub fn find<'a>(&self, key: Key, hash: u64, name: impl FnOnce() -> Name<'a>) -> Option<u32> {
        let found = if key.tag() == LONG
            && let Name::Text(text) = name()
        {
            let rest =
                |other: Key| self.texts.as_bytes()[other.place()..].strip_prefix(text.as_bytes());
            self.probe(hash, |other| other.1 == key.1 && matches!(rest(other), Some([0, ..])))
        } else {
            self.probe(hash, |other| other == key)
        };
        found.ok().map(|slot| slot.1 - 1)
    }

    /// The first slot whose key `fits`, or else the place of a free one.
    #[inline(always)]
    fn probe(&self, hash: u64, fits: impl Fn(Key) -> bool) -> Result<Slot, usize> {
        let mut at = hash as usize;
        loop {
            at &= self.slots.len().wrapping_sub(1);
            match self.slots.get(at) {
                None | Some(Slot(_, 0)) => return Err(at),
                Some(&slot) if fits(slot.0) => return Ok(slot),
                Some(_) => at += 1,
            }
        }
    }

    /// Adds an id that is not there yet.
    pub fn push(&mut self, key: Key, hash: u64, name: Name) {
        if self.len() * 3 >= self.slots.len() * 2 {
            self.grow();
        }
        self.keys.push(key.kept(name, &mut self.texts));
        self.occupy(hash, self.len() - 1);
    }

    fn occupy(&mut self, hash: u64, index: usize) {
        if let Err(free) = self.probe(hash, |_| false) {
            self.slots[free] = Slot(self.keys[index], index as u32 + 1);
        }
    }

    fn grow(&mut self) {
        let len = (2 * std::mem::take(&mut self.slots).len()).max(16);
        self.slots = memory::zeroed(len);
        let mut hashes = Vec::new();
        for first in (0..self.len()).step_by(super::LOOKUPS) {
            let batch = (first..self.len()).take(super::LOOKUPS);
            hashes.extend(batch.map(|index| self.key(self.name(index)).1));
            hashes.iter().for_each(|&hash| self.prefetch(hash));
            (first..).zip(hashes.drain(..)).for_each(|(index, hash)| self.occupy(hash, index));
        }
    }
}
