use ndarray::ArrayView2;

use crate::{Error, Names, NodeId, Numbers, Result, Storage};

/// The class of a node that has none.
pub const UNLABELLED: u32 = u32::MAX;

/// The flag of a class that a node may or may not have.
pub const UNKNOWN_FLAG: u8 = 2;

/// The most classes. A larger label is far more likely an id or a measurement than a class.
pub const MAX_CLASSES: usize = 1 << 20;

/// Classes at rest. Labels that are [numbers](Labels::numbers) have rows of no classes here.
#[derive(Clone, Debug, PartialEq)]
pub enum LabelValues {
    /// Each node's class, or [`UNLABELLED`].
    Single(Storage<u32>),
    /// Any number of classes per node.
    Multi {
        /// A row per node, with 0, 1 or [`UNKNOWN_FLAG`] for each class.
        flags: Storage<u8>,
        /// 1 for each node whose row is known. A known row may be all zeros.
        known: Storage<u8>,
    },
}

/// What a model should predict for each node, or for each graph of a collection.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    values: LabelValues,
    classes: usize,
    class_names: Option<Names>,
    numbers: Option<Numbers>,
}

impl Labels {
    /// Checks `values` against the number of classes.
    pub fn new(values: LabelValues, classes: usize) -> Result<Self> {
        if classes > MAX_CLASSES {
            return Err(Error::Invalid(format!(
                "{classes} classes are too many: the limit is {MAX_CLASSES}"
            )));
        }
        match &values {
            LabelValues::Single(labels) => {
                let unknown = |&class: &u32| class != UNLABELLED && class as usize >= classes;
                if let Some(node) = labels.iter().position(unknown) {
                    return Err(bad_class(node, labels[node].into(), classes));
                }
            }
            LabelValues::Multi { flags, known } => {
                Error::check_len("label flags", known.len() * classes, flags.len())?;
                if let Some(index) = flags.iter().position(|&flag| flag > UNKNOWN_FLAG) {
                    return Err(bad_flag(index / classes, flags[index].into()));
                }
            }
        }
        Ok(Self { values, classes, class_names: None, numbers: None })
    }

    /// Targets for regression: rows of `width` numbers, end to end. NaN is one that is not known.
    pub fn regression(values: impl Into<Storage<f64>>, width: usize) -> Result<Self> {
        let values = values.into();
        if !(1..=MAX_CLASSES).contains(&width) || !values.len().is_multiple_of(width) {
            let count = values.len();
            return Err(Error::Invalid(format!(
                "{count} targets make no rows of {width}, which must be from 1 to {MAX_CLASSES}"
            )));
        }
        if let Some(at) = values.iter().position(|&value| (value as f32).is_infinite()) {
            let (row, value) = (at / width, values[at]);
            return Err(Error::Invalid(format!(
                "row {row} has the target {value:e}, which is not finite in single precision"
            )));
        }
        let known = values.chunks(width).map(|row| row.iter().any(|x| !x.is_nan()).into());
        let no_classes = LabelValues::Multi { flags: Storage::default(), known: known.collect() };
        Ok(Self { numbers: Some(Numbers { values, width }), ..Self::new(no_classes, 0)? })
    }

    /// Says what the user's files call each class, or each target of a regression.
    pub fn with_class_names(self, names: Names) -> Result<Self> {
        Error::check_len("class names, one for each class", self.width(), names.len())?;
        Ok(Self { class_names: Some(names), ..self })
    }

    /// One class per node, counted from 0. A negative number marks a node without a label.
    pub fn single<T: Into<i128>>(labels: impl IntoIterator<Item = T>) -> Result<Self> {
        let class = |(node, label): (usize, T)| match label.into() {
            ..0 => Ok(UNLABELLED),
            class if class < MAX_CLASSES as i128 => Ok(class as u32),
            class => Err(bad_class(node, class, MAX_CLASSES)),
        };
        let labels: Storage<u32> =
            labels.into_iter().enumerate().map(class).collect::<Result<_>>()?;
        let last = labels.iter().filter(|&&class| class != UNLABELLED).max();
        let classes = last.map_or(0, |&class| class as usize + 1);
        Self::new(LabelValues::Single(labels), classes)
    }

    /// A row per node with 0 or 1 for each class. NaN is a flag that is not known,
    /// and a row of only NaN or negative numbers is unlabelled.
    pub fn multi<T: Copy + Into<f64>>(rows: ArrayView2<T>) -> Result<Self> {
        let (mut flags, mut known) = (Vec::with_capacity(rows.len()), Vec::new());
        for (node, row) in rows.rows().into_iter().enumerate() {
            let values = || row.iter().map(|&value| value.into());
            let is_known = values().any(|value: f64| value >= 0.0);
            for value in values() {
                flags.push(match value {
                    _ if !is_known => 0,
                    0.0 | 1.0 => value as u8,
                    _ if value.is_nan() => UNKNOWN_FLAG,
                    _ => return Err(bad_flag(node, value)),
                });
            }
            known.push(u8::from(is_known));
        }
        Self::new(LabelValues::Multi { flags: flags.into(), known: known.into() }, rows.ncols())
    }

    /// The number of nodes, labelled or not.
    pub fn nodes(&self) -> usize {
        match &self.values {
            LabelValues::Single(labels) => labels.len(),
            LabelValues::Multi { known, .. } => known.len(),
        }
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The outputs that a model needs: one for each class, or for each target of a regression.
    pub fn width(&self) -> usize {
        self.numbers().map_or(self.classes, Numbers::width)
    }

    /// The targets, if the labels are for regression.
    pub fn numbers(&self) -> Option<&Numbers> {
        self.numbers.as_ref()
    }

    /// What the user's files call each class or target, unless that is its number.
    pub fn class_names(&self) -> Option<&Names> {
        self.class_names.as_ref()
    }

    /// The labels at rest.
    pub fn values(&self) -> &LabelValues {
        &self.values
    }

    /// Whether a node can have several classes.
    pub fn is_multi(&self) -> bool {
        matches!(self.values, LabelValues::Multi { .. }) && self.numbers.is_none()
    }

    /// Whether a node has a label. Panics if there is no such node.
    pub fn is_labelled(&self, node: NodeId) -> bool {
        match &self.values {
            LabelValues::Single(labels) => labels[node.index()] != UNLABELLED,
            LabelValues::Multi { known, .. } => known[node.index()] != 0,
        }
    }

    /// The labels of `nodes`, in that order. A node past the last has none.
    pub fn selected(&self, nodes: &[NodeId]) -> Self {
        fn rows<T: Copy + Send + Sync + 'static>(
            values: &[T],
            absent: &[T],
            nodes: &[NodeId],
        ) -> Storage<T> {
            let width = absent.len();
            let row = |node: &NodeId| values.get(node.index() * width..(node.index() + 1) * width);
            nodes.iter().flat_map(|node| row(node).unwrap_or(absent)).copied().collect()
        }
        let values = match &self.values {
            LabelValues::Single(labels) => LabelValues::Single(rows(labels, &[UNLABELLED], nodes)),
            LabelValues::Multi { flags, known } => LabelValues::Multi {
                flags: rows(flags, &vec![0; self.classes], nodes),
                known: rows(known, &[0], nodes),
            },
        };
        let numbers = self.numbers().map(|&Numbers { ref values, width }| Numbers {
            values: rows(values, &vec![f64::NAN; width], nodes),
            width,
        });
        Self { values, numbers, ..self.clone() }
    }
}

fn bad_flag(node: usize, flag: f64) -> Error {
    Error::Invalid(format!("node {node} has the label flag {flag}, not 0 or 1"))
}

fn bad_class(node: usize, class: i128, classes: usize) -> Error {
    Error::Invalid(format!(
        "node {node} has the label {class}, but classes must be below {classes}"
    ))
}
