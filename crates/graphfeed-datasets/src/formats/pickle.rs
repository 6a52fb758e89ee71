//! Python's pickle format, read as data. A call is recorded with its arguments and never made.
//!
//! Values refer to each other by index, so neither nesting nor a cycle leads to recursion.

use std::collections::HashMap;

use crate::text::cells::Problem;

/// A value's place in its [`Pickle`].
pub(super) type Ref = usize;

#[derive(Debug)]
pub(super) enum Value<'a> {
    None,
    Integer(i64),
    /// Bytes or text.
    Bytes(&'a [u8]),
    /// A class or function, by its name without the module.
    Global(&'a [u8]),
    /// A tuple, a list, or a dictionary's keys and values in turn.
    Items(Vec<Ref>),
    /// What calling `callee` would give, with the state and items that it would then be given.
    Call {
        callee: Ref,
        arguments: Ref,
        state: Option<Ref>,
        items: Vec<Ref>,
    },
}

pub(super) struct Pickle<'a> {
    values: Vec<Value<'a>>,
    pub root: Ref,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Problem> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        loop {
            let at = bytes.len() - machine.rest.len();
            if let (Some(b'.'), Some(&root)) = (machine.rest.first(), machine.stack.last()) {
                return Ok(Self { values: machine.values, root });
            }
            machine.step().ok_or_else(|| match bytes.get(at) {
                Some(code) => format!("the pickle is damaged, or is more than plain data: code {code:#04x} at byte {at}"),
                None => "the pickle is cut short".into(),
            })?;
        }
    }

    pub fn get(&self, value: Ref) -> &Value<'a> {
        &self.values[value]
    }

    pub fn integer(&self, value: Ref) -> Option<i64> {
        if let Value::Integer(number) = self.get(value) { Some(*number) } else { None }
    }

    pub fn bytes(&self, value: Ref) -> Option<&'a [u8]> {
        if let Value::Bytes(bytes) = self.get(value) { Some(bytes) } else { None }
    }

    pub fn items(&self, value: Ref) -> Option<&[Ref]> {
        match self.get(value) {
            Value::Items(items) | Value::Call { items, .. } => Some(items),
            _ => None,
        }
    }

    /// The arguments and state of a call of the global `name`.
    pub fn call(&self, value: Ref, name: &str) -> Option<(&[Ref], &[Ref])> {
        let &Value::Call { callee, arguments, state, .. } = self.get(value) else { return None };
        let is_named = matches!(self.get(callee), Value::Global(own) if *own == name.as_bytes());
        is_named.then_some((self.items(arguments)?, self.items(state?)?))
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    values: Vec<Value<'a>>,
    stack: Vec<Ref>,
    marks: Vec<usize>,
    memo: HashMap<usize, Ref>,
}

impl<'a> Machine<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    /// A little-endian number of up to 8 bytes.
    fn unsigned(&mut self, len: usize) -> Option<usize> {
        Some(self.take(len)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    fn signed(&mut self, len: usize) -> Option<Value<'a>> {
        let spare = 64u32.checked_sub(8 * len as u32)?;
        Some(Value::Integer((self.unsigned(len)? as i64).unbounded_shl(spare).unbounded_shr(spare)))
    }

    fn counted(&mut self, len_bytes: usize) -> Option<Value<'a>> {
        let len = self.unsigned(len_bytes)?;
        self.take(len).map(Value::Bytes)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        let len = memchr::memchr(b'\n', self.rest)?;
        Some(&self.take(len + 1)?[..len])
    }

    fn last(&mut self, count: usize) -> Option<Vec<Ref>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn since_mark(&mut self) -> Option<Vec<Ref>> {
        let mark = self.marks.pop()?;
        self.last(self.stack.len().checked_sub(mark)?)
    }

    fn append(&mut self, more: Vec<Ref>) -> Option<()> {
        match &mut self.values[*self.stack.last()?] {
            Value::Items(items) | Value::Call { items, .. } => items.extend(more),
            _ => return None,
        }
        Some(())
    }

    fn put(&mut self, key: usize) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn recall(&mut self, key: usize) -> Option<()> {
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }

    /// Carries out one instruction. The comments give the names in Python's `pickletools`.
    fn step(&mut self) -> Option<()> {
        let value = match self.take(1)?[0] {
            0x80 => return self.take(1).map(drop), // PROTO
            0x95 => return self.take(8).map(drop), // FRAME
            b'(' => {
                self.marks.push(self.stack.len());
                return Some(());
            }
            b'q' => return self.unsigned(1).and_then(|key| self.put(key)), // BINPUT
            b'r' => return self.unsigned(4).and_then(|key| self.put(key)), // LONG_BINPUT
            0x94 => return self.put(self.memo.len()),                      // MEMOIZE
            b'h' => return self.unsigned(1).and_then(|key| self.recall(key)), // BINGET
            b'j' => return self.unsigned(4).and_then(|key| self.recall(key)), // LONG_BINGET
            b'a' => return self.last(1).and_then(|item| self.append(item)), // APPEND
            b's' => return self.last(2).and_then(|pair| self.append(pair)), // SETITEM
            b'e' | b'u' => return self.since_mark().and_then(|all| self.append(all)), // APPENDS, SETITEMS
            b'b' => {
                // BUILD
                let new = self.stack.pop();
                let Value::Call { state, .. } = &mut self.values[*self.stack.last()?] else {
                    return None;
                };
                *state = new;
                return Some(());
            }
            b'N' => Value::None,
            0x88 => Value::Integer(1),                        // NEWTRUE
            0x89 => Value::Integer(0),                        // NEWFALSE
            b'K' => Value::Integer(self.unsigned(1)? as i64), // BININT1
            b'M' => Value::Integer(self.unsigned(2)? as i64), // BININT2
            b'J' => self.signed(4)?,                          // BININT
            0x8a => self.unsigned(1).and_then(|len| self.signed(len))?, // LONG1
            b'U' | b'C' | 0x8c => self.counted(1)?, // SHORT_BINSTRING, SHORT_BINBYTES, SHORT_BINUNICODE
            b'T' | b'B' | b'X' => self.counted(4)?, // BINSTRING, BINBYTES, BINUNICODE
            b')' | b']' | b'}' => Value::Items(Vec::new()),
            code @ 0x85..=0x87 => Value::Items(self.last(usize::from(code - 0x84))?), // TUPLE1 to 3
            b't' => Value::Items(self.since_mark()?),                                 // TUPLE
            b'c' => Value::Global(self.line().and_then(|_module| self.line())?),      // GLOBAL
            0x93 => {
                // STACK_GLOBAL
                let name = self.last(2)?[1];
                let Value::Bytes(name) = self.values[name] else { return None };
                Value::Global(name)
            }
            b'R' | 0x81 => {
                // REDUCE, NEWOBJ
                let [callee, arguments] = self.last(2)?[..] else { return None };
                Value::Call { callee, arguments, state: None, items: Vec::new() }
            }
            _ => return None,
        };
        self.stack.push(self.values.len());
        self.values.push(value);
        Some(())
    }
}
