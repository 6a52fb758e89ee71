//! JSON files that give a value for each node.

use std::{fmt, io::BufReader, marker::PhantomData, path::Path};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor},
};

use crate::{Error, Result, text::open_text};

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_reader(BufReader::new(open_text(path)?)).map_err(|e| Error::content(path, e))
}

/// A string without its quotes, or any other value as it is written.
pub(crate) fn text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// An object from ids to values, with any repeated keys; or a list of values without ids.
pub(crate) struct PerNode<T> {
    pub ids: Option<Vec<String>>,
    pub values: Vec<T>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerNode<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = PerNode<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object whose keys are the nodes' ids, or a list")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PerNode<T>, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry::<String, T>().transpose());
                let (ids, values) = entries.collect::<Result<_, _>>()?;
                Ok(PerNode { ids: Some(ids), values })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<PerNode<T>, A::Error> {
                let values = std::iter::from_fn(|| list.next_element().transpose());
                Ok(PerNode { ids: None, values: values.collect::<Result<_, _>>()? })
            }
        }
        from.deserialize_any(Either(PhantomData))
    }
}
