//! A saved run, kept open to answer one question at a time.

mod neighborhood;
mod new_node;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Mutex, OnceLock, PoisonError},
};

use burn::tensor::Device;
use graphfeed_burn::GraphModel;
use graphfeed_graph::{Dataset, Name, NodeId, NodeSet, NodeType};
use graphfeed_job::{id_key, scores::best_class};

use self::neighborhood::Neighborhood;
pub use self::new_node::{NewEdge, NewNode, Node};
use crate::{
    Error, Gnn, Job, Output, Result, SavedRun, ensure,
    inference::{LinkRows, Outputs, links::Embedded},
    pooling::ExampleOutputs,
    predict::{LinkModel, OutputFormat, example_outputs},
    run::row_ids::{keys_of, rows_by_key},
};

/// What a run predicts for a node, or for a graph of a collection.
#[derive(Clone, Debug, PartialEq)]
pub enum Prediction {
    /// The likeliest class.
    Class {
        /// Its name in the data.
        name: String,
        /// One for each of [`Predictor::class_names`].
        probabilities: Vec<f32>,
    },
    /// For multi-label data, each class whose probability is above `train.threshold`.
    Classes {
        /// Their names in the data.
        names: Vec<String>,
        /// One for each of [`Predictor::class_names`].
        probabilities: Vec<f32>,
    },
    /// For regression, the numbers on the targets' own scale.
    Values(Vec<f32>),
}

/// Answers from a saved run by the data's own ids, as `graphfeed predict` would. Threads may share it.
///
/// It computes every node's output on the CPU when it opens, so a question about one is a look-up.
/// A [`NewNode`] is computed from its neighbourhood when it is asked about, and changes no other answer.
pub struct Predictor {
    run: SavedRun,
    job: Job,
    /// burn's modules are not `Sync`. A clone shares the weights.
    model: Mutex<Gnn>,
    /// For each node type, or for a collection's graphs, the row of each id's key.
    rows: Vec<HashMap<i64, NodeId>>,
    kept: Kept,
}

enum Kept {
    /// The hidden layer is computed when it is first asked for.
    Examples {
        outputs: Embedded,
        hidden: OnceLock<Embedded>,
    },
    Links(LinkModel, Box<LinkRows>),
}

impl Predictor {
    /// Opens a run's folder, on the data that it was trained on.
    pub fn open(run: impl AsRef<Path>) -> Result<Self> {
        let run = SavedRun::open(run)?;
        let job = run.job_with_any_nodes(run.config().clone(), None)?;
        Self::new(run, job)
    }

    /// A run on any data that suits it: see [`SavedRun::job_with_any_nodes`].
    pub fn new(run: SavedRun, job: Job) -> Result<Self> {
        let model = run.model_for(&job, &Device::flex())?;
        let kept = if run.predicts_links() {
            let relations = LinkModel::new(&run, &job, &model, None)?;
            let first = &relations.0[0];
            let rows =
                first.rows((&model, &Device::flex()), first.all_of(first.links.ends()[0]))?;
            Kept::Links(relations, rows.into())
        } else {
            let outputs = all_examples((&run, &job), &model, Output::Classes)?;
            Kept::Examples { outputs, hidden: OnceLock::new() }
        };
        let dataset = job.dataset();
        let sets = match dataset.collection() {
            Some(_) => std::slice::from_ref(dataset.examples()),
            None => dataset.graph().node_sets(),
        };
        let rows = sets.iter().map(|set| rows_by_key(keys_of(set))).collect();
        Ok(Self { run, job, model: model.into(), rows, kept })
    }

    /// Whether the run scores links, and not nodes or graphs.
    pub fn predicts_links(&self) -> bool {
        self.run.predicts_links()
    }

    /// The classes, in the order of a prediction's probabilities; none for links and regression.
    pub fn class_names(&self) -> Vec<String> {
        let format = OutputFormat::new(&self.run, &self.job, Output::Probabilities);
        format.map_or(Vec::new(), |format| {
            (0..format.width()).map(|class| format.class_name(class)).collect()
        })
    }

    /// The headings of the columns that a [`NewNode`]'s features have, if the data had any.
    pub fn feature_names(&self) -> &[String] {
        &self.job.preprocessing().feature_names
    }

    /// A node's class or numbers. In a collection, the id is a graph's.
    pub fn predict<'a>(&self, node: impl Into<Node<'a>>) -> Result<Prediction> {
        let is_regression = self.job.preprocessing().targets.is_some();
        let output = if is_regression { Output::Classes } else { Output::Probabilities };
        let format = OutputFormat::new(&self.run, &self.job, output)?;
        let row = self.example_row(node.into(), output)?;
        let (probabilities, name) = (format.values(&row), |class| format.class_name(class));
        Ok(if is_regression {
            Prediction::Values(probabilities)
        } else if self.run.description.multi_label {
            let names =
                (0..row.len()).filter(|&class| format.answers(row[class])).map(name).collect();
            Prediction::Classes { names, probabilities }
        } else {
            Prediction::Class { name: name(best_class(&row)), probabilities }
        })
    }

    /// The last hidden layer's values for a node; for links, the last layer's for a source.
    pub fn embedding<'a>(&self, node: impl Into<Node<'a>>) -> Result<Vec<f32>> {
        match self.kept {
            Kept::Links(..) => self.end_row(0, node.into()),
            Kept::Examples { .. } => self.example_row(node.into(), Output::Embeddings),
        }
    }

    /// For links, the last layer's values for a destination.
    pub fn destination_embedding<'a>(&self, node: impl Into<Node<'a>>) -> Result<Vec<f32>> {
        self.end_row(1, node.into())
    }

    /// The score of a link. A higher one is likelier.
    pub fn score<'a>(
        &self,
        source: impl Into<Node<'a>>,
        destination: impl Into<Node<'a>>,
    ) -> Result<f32> {
        self.scored(None, [source.into(), destination.into()])
    }

    /// The same in the named relation, which is needed if the run predicts several.
    pub fn score_in<'a>(
        &self,
        relation: &str,
        source: impl Into<Node<'a>>,
        destination: impl Into<Node<'a>>,
    ) -> Result<f32> {
        self.scored(Some(relation), [source.into(), destination.into()])
    }

    /// The ids and scores of the `count` best destinations that `source` is not yet linked to.
    pub fn top<'a>(&self, source: impl Into<Node<'a>>, count: usize) -> Result<Vec<(String, f32)>> {
        self.listed(None, source.into(), count)
    }

    /// The same in the named relation, which is needed if the run predicts several.
    pub fn top_in<'a>(
        &self,
        relation: &str,
        source: impl Into<Node<'a>>,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        self.listed(Some(relation), source.into(), count)
    }

    fn model(&self) -> Gnn {
        self.model.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn nodes_of(&self, of: NodeType) -> &NodeSet {
        let dataset = self.job.dataset();
        if dataset.collection().is_some() {
            dataset.examples()
        } else {
            dataset.graph().node_set(of)
        }
    }

    fn find(&self, of: NodeType, id: &str) -> Result<NodeId> {
        let row = self.rows[of.0].get(&id_key(Name::Text(id)).cast_signed());
        row.copied()
            .ok_or_else(|| Error::UnknownId { of: self.nodes_of(of).name().into(), id: id.into() })
    }

    fn links(&self) -> Result<(&LinkModel, &LinkRows)> {
        match &self.kept {
            Kept::Links(relations, rows) => Ok((relations, rows)),
            Kept::Examples { .. } => Err(Error::Invalid("the run predicts no links".into())),
        }
    }

    fn around(&self, of: NodeType, node: &NewNode) -> Result<Neighborhood> {
        Neighborhood::new(
            (&self.job, &self.run.description.schema),
            self.model(),
            (of, node),
            |of, id| self.find(of, id),
        )
    }

    fn example_row(&self, node: Node, output: Output) -> Result<Vec<f32>> {
        let (of, saved) = (self.job.dataset().target(), (&self.run, &self.job));
        let id = match node {
            Node::Id(id) => id,
            Node::New(node) => {
                let Neighborhood { dataset, model, .. } = self.around(of, node)?;
                return only_row(
                    &example_outputs(saved, &model, output, (&dataset, NEW.into_iter().collect()))?,
                    &model,
                );
            }
        };
        let (node, Kept::Examples { outputs, hidden }) = (self.find(of, id)?, &self.kept) else {
            return Err(Error::Invalid("the run predicts links, not classes".into()));
        };
        let rows = match hidden.get() {
            _ if output != Output::Embeddings => outputs,
            Some(rows) => rows,
            None => {
                let rows = all_examples(saved, &self.model(), output)?;
                hidden.get_or_init(|| rows)
            }
        };
        Ok(rows.row(node).into())
    }

    fn end_row(&self, end: usize, node: Node) -> Result<Vec<f32>> {
        let (relations, rows) = self.links()?;
        let of = relations.0[0].links.ends()[end];
        match node {
            Node::Id(id) => Ok(rows.of(end).row(self.find(of, id)?).into()),
            Node::New(node) => self.last_layer(&self.around(of, node)?),
        }
    }

    fn last_layer(&self, Neighborhood { dataset, model, .. }: &Neighborhood) -> Result<Vec<f32>> {
        let nodes = NEW.into_iter().collect();
        only_row(
            &Outputs::new(&self.run.input()?, dataset, model, model.depth(), nodes, None)?.into(),
            model,
        )
    }

    fn scored(&self, relation: Option<&str>, [source, destination]: [Node; 2]) -> Result<f32> {
        let relation = self.links()?.0.relation(relation)?;
        relation.score([&self.end_row(0, source)?, &self.end_row(1, destination)?])
    }

    fn listed(
        &self,
        relation: Option<&str>,
        source: Node,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        ensure!(count > 0, "the number of links to list must be 1 or more");
        let (relations, rows) = self.links()?;
        let relation = relations.relation(relation)?;
        let [from, to] = relation.links.ends();
        let (row, taken) = match source {
            Node::Id(id) => {
                (self.end_row(0, source)?, Vec::from_iter(relation.taken(self.find(from, id)?)))
            }
            Node::New(node) => {
                let around = self.around(from, node)?;
                (
                    self.last_layer(&around)?,
                    around.destinations_in(relation.links.relation().name())?,
                )
            }
        };
        let strike =
            |_, scores: &mut [f32]| taken.iter().for_each(|node| scores[node.index()] = f32::NAN);
        let count = count.min(rows.catalogue.nodes());
        let best = relation.lists(&rows.catalogue, &[&row], count, strike)?.into_iter().flatten();
        Ok(best.map(|(score, node)| (self.nodes_of(to).name_of(node).to_string(), score)).collect())
    }
}

/// A neighbourhood numbers its new node first.
const NEW: [NodeId; 1] = [NodeId(0)];

fn all_examples((run, job): (&SavedRun, &Job), model: &Gnn, output: Output) -> Result<Embedded> {
    let (dataset, count): (Dataset, _) = (job.evaluation_set()?, job.dataset().example_count());
    let all = (0..count as u32).map(NodeId).collect();
    let plan = example_outputs((run, job), model, output, (&dataset, all))?;
    Embedded::new([count; 2], |visit| plan.run(model, &Device::flex(), visit))
}

fn only_row(plan: &ExampleOutputs, model: &Gnn) -> Result<Vec<f32>> {
    Ok(Embedded::new([1; 2], |visit| plan.run(model, &Device::flex(), visit))?.row(NEW[0]).into())
}
