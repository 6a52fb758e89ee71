//! Finds feature columns that repeat the labels, whatever their headings and their codes.
//!
//! A column *marks* a class if one exact value in it, or any but 0, is held by the class's nodes and few others.
//! The labels are repeated if the marks give nearly every node its class; where a node has one
//! class, one class may be known as the rest. That covers a copy, a flag for each class and either
//! with a few values changed. It leaves alone a measurement, however well it separates the classes,
//! and a flag for one class of several.
//!
//! A column repeats a regression's target if it puts the nodes in the same order, or the reverse.
//! That covers a copy in any unit, and its logarithm. A measurement swaps neighbours in that order.
//!
//! Classes are tried from the largest down, on a few rows first, so honest data costs about 100 rows.

use std::{cmp::Reverse, collections::BTreeSet};

use graphfeed_graph::{Dataset, Features, LabelValues, Labels, NodeId, Numbers, random};
use rand::seq::{SliceRandom, index};

use crate::{
    Error, FeatureTable, Result,
    features::{FeatureColumns, joined},
};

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
/// The nodes that are put in order, and the most targets for which that is done.
const ORDERED_NODES: usize = 512;
const MOST_TARGETS: usize = 64;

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
    // A column that holds a graph's label has it for every node, so the first stands for them all.
    let rows = match dataset.collection().and_then(|graphs| graphs.bounds().split_last()) {
        Some((_, first_nodes)) => joined(features.clone(), first_nodes.into())?,
        None => features.clone(),
    };
    let sample = Sample::new(dataset, &*rows, labels, allowed.collect());
    let found = match labels.numbers() {
        Some(numbers) => sample.ordering_columns(numbers)?,
        None => sample.repeating_columns()?,
    };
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
        let labelled = dataset.labelled((0..dataset.example_count() as u32).map(NodeId));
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

    fn ordering_columns(&self, numbers: &Numbers) -> Result<BTreeSet<usize>> {
        let mut columns = BTreeSet::new();
        for target in 0..numbers.width().min(MOST_TARGETS) {
            // Features have single precision, so only what differs in that can differ in them.
            let value = |node: &u32| numbers.row(*node as usize)[target] as f32;
            let known = self.nodes.iter().copied().filter(|node| !value(node).is_nan());
            let mut nodes = Vec::from_iter(known.take(ORDERED_NODES));
            nodes.sort_by(|a, b| value(a).total_cmp(&value(b)));
            let runs = Vec::from_iter(nodes.chunk_by(|a, b| value(a) == value(b)).map(<[_]>::len));
            let rare = nodes.len() - runs.iter().max().unwrap_or(&0);
            if nodes.len() < LEAST_NODES || (rare as f64) < LEAST_RARE {
                continue;
            }
            let mut steps = nodes.array_windows().map(|[a, b]| value(b).partial_cmp(&value(a)));
            let (mut errors, mut last) = (vec![[0u32; 2]; self.features.width()], Vec::new());
            self.for_each_row(&nodes, |row| {
                let step = if last.is_empty() { None } else { steps.next().flatten() };
                for ([rising, falling], (now, before)) in
                    errors.iter_mut().zip(row.iter().zip(&last))
                {
                    *rising += u32::from(now.partial_cmp(before) != step);
                    *falling += u32::from(before.partial_cmp(now) != step);
                }
                row.clone_into(&mut last);
            })?;
            let most = (TOLERANCE * runs.len() as f64) as u32;
            let repeats = |at: &usize| errors[*at].iter().any(|&count| count <= most);
            columns.extend((0..errors.len()).filter(repeats));
        }
        Ok(&columns - &self.allowed)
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
