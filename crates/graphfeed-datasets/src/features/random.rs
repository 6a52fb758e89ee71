use graphfeed_graph::{Features, Name, Names, NodeSet, check_gather, random};

use crate::Result;

/// Input features for nodes that have none: random signs, which tell nodes apart and no more.
///
/// They use no label and no edge, so nothing held out can leak through them. A node's row follows
/// from its id in the user's files, so it stays the same when the graph gains other nodes.
#[derive(Debug)]
pub(crate) struct RandomRows {
    key: u64,
    rows: usize,
    names: Option<Names>,
}

impl RandomRows {
    pub const WIDTH: usize = 256;

    pub fn new(nodes: &NodeSet, seed: u64) -> Self {
        let key = random::key(random::key(seed, "input features", &[]), nodes.name(), &[]);
        Self { key, rows: nodes.count(), names: nodes.names().cloned() }
    }

    fn key_of(&self, row: u32) -> u64 {
        let of_number = |number: i64| random::value_at(self.key, number as u64);
        match Names::or_row(self.names.as_ref(), row as usize) {
            Name::Integer(number) => of_number(number),
            Name::Text(text) => {
                text.parse().map_or_else(|_| random::key(self.key, text, &[]), of_number)
            }
        }
    }
}

impl Features for RandomRows {
    fn rows(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        Self::WIDTH
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        for (&row, out) in rows.iter().zip(out.as_chunks_mut::<{ Self::WIDTH }>().0) {
            let key = self.key_of(row);
            for (index, signs) in (0..).zip(out.as_chunks_mut::<32>().0) {
                let bits = random::value_at(key, index) as u32;
                *signs = std::array::from_fn(|bit| if bits & 1 << bit == 0 { -1.0 } else { 1.0 });
            }
        }
        Ok(())
    }
}
