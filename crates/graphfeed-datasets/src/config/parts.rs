//! The keys that name a data set's files one by one.

use std::{fmt, marker::PhantomData, path::PathBuf};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Visitor, value::MapAccessDeserializer},
};

use super::TableFile;

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Column {
    /// By its name in the header, in any letter case.
    Name(String),
    /// By position: 0 is the first, and -1 the last.
    Position(i64),
}

impl Column {
    /// As a config spells it.
    pub(crate) fn as_toml(&self) -> String {
        match self {
            Self::Name(name) => format!("{name:?}"),
            Self::Position(position) => position.to_string(),
        }
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;
        impl Visitor<'_> for Either {
            type Value = Column;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a column's name, or its position counted from 0")
            }

            fn visit_str<E>(self, name: &str) -> Result<Column, E> {
                Ok(Column::Name(name.into()))
            }

            fn visit_i64<E>(self, position: i64) -> Result<Column, E> {
                Ok(Column::Position(position))
            }

            fn visit_u64<E: de::Error>(self, position: u64) -> Result<Column, E> {
                position.try_into().map(Column::Position).map_err(E::custom)
            }
        }
        from.deserialize_any(Either)
    }
}

/// What an empty cell of a feature becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fill {
    /// The mean of its column over the training nodes.
    #[default]
    Mean,
    /// 0.
    Zero,
}

/// What is made of a regression's targets before a model learns them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Transform {
    /// Nothing.
    #[default]
    None,
    /// The natural logarithm.
    Log,
    /// The natural logarithm of 1 plus the value, for counts that may be 0.
    Log1p,
}

impl Transform {
    /// A target on the scale that is learnt.
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Log => value.ln(),
            Self::Log1p => value.ln_1p(),
        }
    }

    /// A prediction on the target's own scale.
    pub fn invert(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Log => value.exp(),
            Self::Log1p => value.exp_m1(),
        }
    }
}

/// A number of rows, of which `true` is one.
fn rows_or_flag<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number of rows")]
    enum Rows {
        Count(usize),
        Flag(bool),
    }
    Ok(Option::deserialize(from)?.map(|rows| match rows {
        Rows::Count(count) => count,
        Rows::Flag(is_one) => is_one.into(),
    }))
}

/// The files for one role. In a config: a path, a table of keys, or a list of either.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parts<T>(pub Vec<T>);

impl<T> Parts<T> {
    /// Whether no file is named.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> From<T> for Parts<T> {
    fn from(part: T) -> Self {
        Self(vec![part])
    }
}

impl<T: Serialize> Serialize for Parts<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if let [part] = &self.0[..] { part.serialize(to) } else { self.0.serialize(to) }
    }
}

impl<'de, T: Deserialize<'de> + From<PathBuf>> Deserialize<'de> for Parts<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct AnyForm<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + From<PathBuf>> Visitor<'de> for AnyForm<T> {
            type Value = Parts<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a path, a table of keys, or a list of them")
            }

            fn visit_str<E>(self, path: &str) -> Result<Parts<T>, E> {
                Ok(T::from(path.into()).into())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, keys: A) -> Result<Parts<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(keys)).map(Parts::from)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Parts<T>, A::Error> {
                let mut parts = Vec::new();
                while let Some(Parts(more)) = list.next_element()? {
                    parts.extend(more);
                }
                Ok(Parts(parts))
            }
        }
        from.deserialize_any(AnyForm(PhantomData))
    }
}

/// What every role's keys have in common.
pub(crate) trait Part: From<PathBuf> + Clone + Default + PartialEq {
    fn path(&self) -> &Option<PathBuf>;

    fn path_mut(&mut self) -> &mut Option<PathBuf>;

    fn file(&self) -> crate::Result<TableFile<'_>>;

    /// The keys that tell it from the other files of its role.
    fn subject(&self) -> Vec<&Option<String>>;

    /// Takes each key that it lacks from `earlier`, but not the path.
    fn inherit(&mut self, earlier: Self);
}

/// Declares a role's keys, all optional, after those that say how a table is laid out.
/// `#[serde(flatten)]` would do the same, but hide which key is misspelt.
macro_rules! part {
    ($(#[$doc:meta])* $name:ident, $key:literal, $subject:tt { $($own:tt)* }) => {
        part! { @all $(#[$doc])* $name, $key, $subject {
            /// Whether the first row names the columns. Unset, the file must show it.
            header: bool,
            /// What stands between cells; a space means any run of blanks. Unset, the file must show it.
            separator: char,
            /// How many lines at the top are no part of the table.
            skip_rows: usize,
            /// How many rows at the bottom are not. With 0, even a row of totals is data.
            #[serde(deserialize_with = "rows_or_flag")]
            skip_last: usize,
            /// With `false`, a `"` is an ordinary character.
            quote: bool,
            /// Whether a quote within quotes is written `\"`, as Spark does.
            escape: bool,
            /// With `true`, a line like `# text` is a comment even among text ids.
            comments: bool,
            /// Whether each row starts with a name for which the header has no cell, as in R.
            row_names: bool,
            /// The decimal mark, `.` or `,`. The other may then stand between thousands.
            decimal: char,
            /// The text's encoding, such as `latin1`. Unset, UTF-8, or what a byte-order mark says.
            encoding: String,
            $($own)*
        }}
    };
    (@all $(#[$doc:meta])* $name:ident, $key:literal, [$($subject:ident),*] { $($(#[$about:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// The file, or a folder of parts. It may be left out when `dataset.path` is a folder that holds it.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub path: Option<PathBuf>,
            $(
                $(#[$about])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )*
        }

        impl From<PathBuf> for $name {
            fn from(path: PathBuf) -> Self {
                Self { path: Some(path), ..Self::default() }
            }
        }

        impl Part for $name {
            fn path(&self) -> &Option<PathBuf> {
                &self.path
            }

            fn subject(&self) -> Vec<&Option<String>> {
                vec![$(&self.$subject),*]
            }

            fn inherit(&mut self, earlier: Self) {
                $(self.$field = self.$field.take().or(earlier.$field);)*
            }

            fn path_mut(&mut self) -> &mut Option<PathBuf> {
                &mut self.path
            }

            fn file(&self) -> crate::Result<TableFile<'_>> {
                let missing = || crate::Error::Invalid(format!("`{}` has no `path`", $key));
                let path = self.path.as_deref().ok_or_else(missing)?;
                Ok(TableFile {
                    header: self.header,
                    separator: self.separator,
                    skip_rows: self.skip_rows,
                    skip_last: self.skip_last,
                    quote: self.quote,
                    escape: self.escape,
                    comments: self.comments,
                    row_names: self.row_names,
                    decimal: self.decimal,
                    encoding: self.encoding.as_deref(),
                    ..TableFile::new(path, $key)
                })
            }
        }
    };
}

part! {
    /// A table with a row for each edge, or an array of edges.
    EdgeTable, "dataset.edges", [relation, source_type, target_type] {
        /// The column of the nodes that edges lead from.
        source: Column,
        /// The column of the nodes that edges lead to.
        target: Column,
        /// The column of weights. It is never guessed.
        weight: Column,
        /// The column of times, as numbers or dates. It is never guessed.
        time: Column,
        /// How dates are spelt, such as `%d/%m/%Y %H:%M`. ISO 8601 needs none. Numbers are serial
        /// dates with `spreadsheet`, and seconds since 1970 with `%s`.
        time_format: String,
        /// The column that names each edge's relation.
        r#type: Column,
        /// Columns of numbers that become the edges' feature `x`.
        features: Vec<Column>,
        /// Columns of which each value becomes a further feature of 0 and 1.
        categorical: Vec<Column>,
        /// In a collection of graphs, the column that says which graph the edge is in.
        graph: Column,
        /// With this set, rows of which an end is empty or one of these values are left out.
        missing: Vec<String>,
        /// Whether each row is a node and then all the nodes that its edges lead to.
        adjacency: bool,
        /// The relation's name. With several tables, the file's name by default. Tables with one name,
        /// or whose names differ only in digits, make one relation.
        relation: String,
        /// In a typed graph, the node type of the sources.
        source_type: String,
        /// In a typed graph, the node type of the targets.
        target_type: String,
    }
}

part! {
    /// The nodes of one type: a table of their ids, or their number.
    NodeTable, "dataset.nodes", [node_type] {
        /// The column of ids.
        id: Column,
        /// The column that names each node's type. The table must then list all nodes.
        r#type: Column,
        /// In a collection of graphs, the column that says which graph the node is in.
        graph: Column,
        /// In place of a file: the ids are the numbers below this, and no others.
        count: usize,
        /// In a typed graph, the node type.
        node_type: String,
    }
}

part! {
    /// The input features of one node type: a table, an array, a sparse matrix, or JSON.
    ///
    /// Without a `path`, `columns`, `skip` and `allow` are about the features that the data has.
    FeatureTable, "dataset.features", [node_type] {
        /// The column of ids.
        id: Column,
        /// In a collection of graphs, the column that says which graph the node is in.
        graph: Column,
        /// The columns of features. Unset, all but the ids and the labels.
        columns: Vec<Column>,
        /// Columns that are no features.
        skip: Vec<Column>,
        /// Columns of which each value becomes a feature of 0 and 1.
        categorical: Vec<Column>,
        /// What an empty cell becomes.
        fill: Fill,
        /// Columns that are features although they repeat the labels. So are all in `columns`.
        allow: Vec<Column>,
        /// For rows without ids: the id of the first, from which the others count up.
        first_id: i64,
        /// For rows without ids: a file that lists them, in the same order.
        ids: PathBuf,
        /// For JSON: whether the lists hold the indices of ones, rather than values.
        indices: bool,
        /// For lists of indices: the number of features. Unset, the largest index decides.
        width: usize,
        /// In a typed graph, the node type.
        node_type: String,
    }
}

part! {
    /// The labels: a table, an array, or JSON.
    LabelTable, "dataset.labels", [node_type] {
        /// The column of ids.
        id: Column,
        /// In a collection of graphs, the column of the graphs' ids, in place of `id`.
        graph: Column,
        /// The column of labels.
        column: Column,
        /// In place of `column`: one column of 0 and 1 for each class, or one for each target of a regression.
        columns: Vec<Column>,
        /// For regression, what is made of the targets before they are learnt and scored.
        transform: Transform,
        /// The column that says `train`, `val` or `test`. Unset, one headed `split`; `""` for none.
        split: Column,
        /// With `true`, the labels are classes even if they look like names or amounts.
        categorical: bool,
        /// What stands between several labels in one cell.
        delimiter: char,
        /// Whether a node can have several classes. Unset, whether any has.
        multi: bool,
        /// The values that mean "no label", besides an empty cell.
        missing: Vec<String>,
        /// For rows without ids: the id of the first, from which the others count up.
        first_id: i64,
        /// For rows without ids: a file that lists them, in the same order.
        ids: PathBuf,
        /// In a typed graph, the node type.
        node_type: String,
    }
}

part! {
    /// A time for each node of one type: a table or an array.
    TimeTable, "dataset.times", [node_type] {
        /// The column of ids.
        id: Column,
        /// The column of times, as numbers or dates. Unset, the only other one.
        column: Column,
        /// How dates are spelt, such as `%d/%m/%Y %H:%M`. ISO 8601 needs none. Numbers are serial
        /// dates with `spreadsheet`, and seconds since 1970 with `%s`.
        time_format: String,
        /// In a typed graph, the node type.
        node_type: String,
    }
}

part! {
    /// The nodes of a split: a table or array of their ids, or an array that is a mask.
    IdList, "dataset.SPLIT", [] {
        /// The column of ids.
        id: Column,
    }
}
