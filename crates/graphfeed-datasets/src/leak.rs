//! Finds feature columns that repeat the labels, whatever their headings and their codes.
//!
//! A column *marks* a class if one exact value in it, or any but 0, is held by the class's nodes and few others.
//! The labels are repeated if the marks give nearly every node its class; where a node has one
//! class, one class may be known as the rest. That covers a copy, a flag for each class and either
//! with a few values changed. It leaves alone a measurement, however well it separates the classes,
//! and a flag for one class of several.
//!
//! Classes are tried from the largest down, on a few rows first, so honest data costs about 100 rows.

use std::{cmp::Reverse, collections::BTreeSet};

use graphfeed_graph::{Dataset, Features, LabelValues, Labels, NodeId, random};
use rand::seq::{SliceRandom, index};

use crate::{Error, FeatureTable, Result, features::FeatureColumns};

/// The share of the labels that marks may get wrong, and still repeat them.
const TOLERANCE: f64 = 0.03;
/// With fewer labelled nodes, marks could be chance.
const LEAST_NODES: usize = 50;
/// With fewer outside the largest class, marks must have no error, nor be as likely as this by chance.
const LEAST_RARE: f64 = 20.0;
const MOST_CHANCE: f64 = 1e-4;
/// A sample of this many nodes holds enough of a class of one in 5,000.
const MOST_NODES: usize = 1 << 17;
const MOST_FLAGS: usize = 1 << 24;
const MOST_CLASSES: usize = 1 << 10;
/// The rows inside a class, and outside it, that suggest marks, and that then measure them.
const ROUNDS: [usize; 2] = [16, 2048];
const MOST_NAMED: usize = 200;

/// Why the features must not be trained on, if they repeat the labels and `keys` do not allow it.
pub(crate) fn refusal(
    dataset: &Dataset,
    columns: &FeatureColumns,
    keys: &FeatureTable,
    can_skip: bool,
) -> Result<Option<Error>> {
    let (Some(features), Some(labels), None) =
        (dataset.features(), dataset.labels(), &keys.columns)
    else {
        return Ok(None);
    };
    let allowed = keys.allow.iter().flatten().flat_map(|key| columns.find(key, features.width()));
    let sample = Sample::new(dataset, &**features, labels, allowed.collect());
    let found = sample.repeating_columns()?;
    let mut names = Vec::from_iter(found.iter().map(|&at| columns.name(at).as_toml()));
    names.dedup();
    let more = match names.len() {
        0 => return Ok(None),
        1..=MOST_NAMED => String::new(),
        count => format!(" and {} more", count - MOST_NAMED),
    };
    let names = names[..names.len().min(MOST_NAMED)].join(", ");
    let leave_out = match can_skip {
        true => "list them in `dataset.features.skip`",
        false => "leave them out",
    };
    Ok(Some(Error::Invalid(format!(
        "the feature columns [{names}]{more} repeat the labels, which gives every label away or \
         nearly so: {leave_out} or, if they really are known before the label is, list them in \
         `dataset.features.allow`"
    ))))
}

/// Labelled nodes in random order.
struct Sample<'a> {
    nodes: Vec<u32>,
    features: &'a dyn Features,
    labels: &'a Labels,
    allowed: BTreeSet<usize>,
}

/// A value in a column, with the number of the sample's nodes that it is wrong about.
struct Mark {
    column: usize,
    /// `None` stands for any value but 0, as a flag has once its row is scaled.
    value: Option<f32>,
    /// Nodes of the class that lack it.
    missed: f64,
    /// Other nodes that hold it.
    strays: f64,
}

impl Mark {
    fn is_in(&self, row: &[f32]) -> bool {
        self.value.map_or(row[self.column] != 0.0, |value| row[self.column] == value)
    }

    fn errors(&self) -> f64 {
        self.missed + self.strays
    }
}

impl<'a> Sample<'a> {
    fn new(
        dataset: &Dataset,
        features: &'a dyn Features,
        labels: &'a Labels,
        allowed: BTreeSet<usize>,
    ) -> Self {
        let mut rng = random::stream(0, "repeated labels", &[]);
        let labelled = dataset.labelled((0..dataset.target_nodes() as u32).map(NodeId));
        let flags = if labels.is_multi() { labels.classes().max(1) } else { 1 };
        let count = labelled.len().min(MOST_NODES).min(MOST_FLAGS / flags);
        let drawn = index::sample(&mut rng, labelled.len(), count);
        let mut nodes = Vec::from_iter(drawn.iter().map(|at| labelled[at].0));
        nodes.shuffle(&mut rng);
        Self { nodes, features, labels, allowed }
    }

    fn has(&self, node: u32, class: usize) -> bool {
        match self.labels.values() {
            LabelValues::Single(classes) => classes[node as usize] as usize == class,
            LabelValues::Multi { flags, .. } => {
                flags[node as usize * self.labels.classes() + class] == 1
            }
        }
    }

    /// The classes that can be judged, each with its size, largest first.
    fn classes(&self) -> Vec<(usize, usize)> {
        let mut sizes = vec![0; self.labels.classes()];
        for &node in &self.nodes {
            match self.labels.values() {
                LabelValues::Single(classes) => sizes[classes[node as usize] as usize] += 1,
                LabelValues::Multi { .. } => (sizes.iter_mut().enumerate())
                    .for_each(|(class, size)| *size += usize::from(self.has(node, class))),
            }
        }
        let mut classes = Vec::from_iter(sizes.into_iter().enumerate());
        classes.retain(|&(_, size)| size.min(self.nodes.len() - size) >= 2);
        classes.sort_by_key(|&(_, size)| Reverse(size));
        classes.truncate(MOST_CLASSES);
        classes
    }

    fn repeating_columns(&self) -> Result<BTreeSet<usize>> {
        let (classes, nodes, is_multi) = (self.classes(), self.nodes.len(), self.labels.is_multi());
        // Guessing the largest class takes no feature, so being right about it proves nothing.
        let first_rare = usize::from(!is_multi);
        let rare: f64 = classes.iter().skip(first_rare).map(|&(_, size)| size as f64).sum();
        let ways: f64 = (0..rare.min(LEAST_RARE) as usize)
            .map(|at| (nodes - at) as f64 / (at + 1) as f64)
            .product();
        if nodes < LEAST_NODES || self.features.width() as f64 > ways * MOST_CHANCE {
            return Ok(BTreeSet::new());
        }
        let is_tolerable = |errors: f64, among: f64| {
            errors <= if rare < LEAST_RARE { 0.0 } else { 1.0 + TOLERANCE * among }
        };
        let (mut columns, mut missed, mut strays, mut the_rest) = (BTreeSet::new(), 0.0, 0.0, None);
        for (rank, &(class, size)) in classes.iter().enumerate() {
            let marks = self.marks(class, size)?;
            match marks.iter().min_by(|a, b| a.errors().total_cmp(&b.errors())) {
                Some(best) => {
                    missed += if rank < first_rare { 0.0 } else { best.missed };
                    strays += best.strays;
                    let most = best.errors() + 2.0 * TOLERANCE * size.min(nodes - size) as f64;
                    let as_good = marks.iter().filter(|mark| mark.errors() <= most);
                    columns.extend(as_good.map(|mark| mark.column));
                }
                None if !is_multi && the_rest.is_none() => the_rest = Some(rank),
                None => missed += size as f64,
            }
            if !is_tolerable(missed, rare) {
                return Ok(BTreeSet::new());
            }
        }
        // The class without a mark loses the nodes that hold another's.
        missed += if the_rest.is_some_and(|rank| rank >= first_rare) { strays } else { 0.0 };
        let answers = if is_multi { nodes * classes.len() } else { nodes };
        let repeats = is_tolerable(missed, rare) && is_tolerable(strays, answers as f64);
        Ok(if repeats { columns } else { BTreeSet::new() })
    }

    fn marks(&self, class: usize, size: usize) -> Result<Vec<Mark>> {
        let side = |inside: bool, most: usize| {
            let nodes = self.nodes.iter().filter(|&&node| self.has(node, class) == inside);
            Vec::from_iter(nodes.copied().take(most))
        };
        let [inside, outside] = [size, self.nodes.len() - size].map(|count| count as f64);
        let mut marks = self.majorities(&side(true, ROUNDS[0]))?;
        for rows in ROUNDS {
            let members = self.shares(&marks, &side(true, rows))?;
            let others = self.shares(&marks, &side(false, rows))?;
            for (mark, (members, others)) in marks.iter_mut().zip(members.iter().zip(others)) {
                (mark.missed, mark.strays) = ((1.0 - members) * inside, others * outside);
            }
            marks.retain(|mark| mark.missed <= inside / 4.0 && mark.strays <= outside / 4.0);
            if marks.is_empty() {
                break;
            }
        }
        // A flag that a rare class has, but many more nodes besides, is an honest feature.
        marks.retain(|mark| mark.errors() <= inside.min(outside) / 2.0);
        Ok(marks)
    }

    /// For each column, the value that most of `nodes` hold if there is one: Boyer and Moore's vote.
    fn majorities(&self, nodes: &[u32]) -> Result<Vec<Mark>> {
        let mut votes = vec![(0.0, 0); self.features.width()];
        self.for_each_row(nodes, |row| {
            for ((leader, lead), &value) in votes.iter_mut().zip(row) {
                *leader = if *lead == 0 { value } else { *leader };
                *lead += if *leader == value { 1 } else { -1 };
            }
        })?;
        let open = votes.into_iter().enumerate().filter(|(at, _)| !self.allowed.contains(at));
        let values = open.flat_map(|(column, (value, _))| [(column, Some(value)), (column, None)]);
        Ok(values.map(|(column, value)| Mark { column, value, missed: 0.0, strays: 0.0 }).collect())
    }

    /// The share of `nodes` that holds each mark.
    fn shares(&self, marks: &[Mark], nodes: &[u32]) -> Result<Vec<f64>> {
        let mut counts = vec![0u32; marks.len()];
        self.for_each_row(nodes, |row| {
            let holds = marks.iter().map(|mark| mark.is_in(row));
            counts.iter_mut().zip(holds).for_each(|(count, holds)| *count += u32::from(holds));
        })?;
        Ok(counts.into_iter().map(|count| f64::from(count) / nodes.len() as f64).collect())
    }

    fn for_each_row(&self, nodes: &[u32], mut visit: impl FnMut(&[f32])) -> Result<()> {
        let mut row = vec![0.0; self.features.width()];
        nodes.iter().try_for_each(|&node| {
            self.features.gather(&[node], &mut row)?;
            visit(&row);
            Ok(())
        })
    }
}
