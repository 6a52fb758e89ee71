//! How a question names its node.

/// A node to ask about. Text stands for an id, and a reference to a [`NewNode`] for that.
#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    /// One of the data's, by the id that its files give it. Without ids, that is its row's number.
    Id(&'a str),
    /// One that the data lacks.
    New(&'a NewNode),
}

impl<'a> From<&'a str> for Node<'a> {
    fn from(id: &'a str) -> Self {
        Self::Id(id)
    }
}

impl<'a> From<&'a String> for Node<'a> {
    fn from(id: &'a String) -> Self {
        Self::Id(id)
    }
}

impl<'a> From<&'a NewNode> for Node<'a> {
    fn from(node: &'a NewNode) -> Self {
        Self::New(node)
    }
}

/// A node that the data lacks. It has the type that the question is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewNode {
    /// Its features before any scaling, with a flag for each category; none if its type has none.
    pub features: Vec<f32>,
    /// Its edges with nodes of the data.
    pub edges: Vec<NewEdge>,
}

/// An edge of a [`NewNode`]. Where the data's edges have reverses, it gets one too.
#[derive(Clone, Debug, PartialEq)]
pub struct NewEdge {
    pub(super) other: String,
    pub(super) is_outgoing: bool,
    pub(super) relation: Option<String>,
    pub(super) weight: Option<f32>,
}

impl NewEdge {
    /// From the new node to the node with this id.
    pub fn to(id: impl ToString) -> Self {
        Self { other: id.to_string(), is_outgoing: true, relation: None, weight: None }
    }

    /// From the node with this id to the new node.
    pub fn from_node(id: impl ToString) -> Self {
        Self { is_outgoing: false, ..Self::to(id) }
    }

    /// Names its relation, which is needed if several would fit.
    pub fn in_relation(self, name: &str) -> Self {
        Self { relation: Some(name.into()), ..self }
    }

    /// Gives it a weight. Where the run counts weights, the default is their median.
    pub fn with_weight(self, weight: f32) -> Self {
        Self { weight: Some(weight), ..self }
    }
}
