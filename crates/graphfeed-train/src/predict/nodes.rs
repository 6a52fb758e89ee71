//! Exact outputs of a saved run for every node or graph, streamed into a file.

use std::{
    io::{self, Write},
    path::Path,
};

use burn::tensor::Device;
use graphfeed_burn::GraphModel;
use graphfeed_datasets::{npy, sheet::Sheet};
use graphfeed_graph::{
    Dataset, Name, NodeId, NodeSet, Storage,
    files::{Existing, output_format, write_atomically},
};
use graphfeed_job::{
    TargetScale,
    scores::{best_class, is_flagged},
};
use graphfeed_sample::View;

use crate::{
    Error, Gnn, Job, Result, SavedRun, ensure,
    inference::{Outputs, timed_sampler},
    pooling::ExampleOutputs,
};

/// The extensions of the files that predictions are written to. A pipe or a device gets the first.
pub const PREDICTION_FORMATS: &[&str] = &["csv", "npy"];

/// What [`predict`] writes for each node or graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The likeliest class or, for multi-label data, 0 or 1 for each class. For regression, the
    /// numbers on the targets' own scale.
    Classes,
    /// Each class's probability.
    Probabilities,
    /// The last hidden layer's values; for a graph, pooled over its nodes.
    Embeddings,
}

/// Writes a row for each node of `job`'s data, or each graph of a collection, to an `.npy` or `.csv`
/// file, and returns their number.
pub fn predict(
    run: &SavedRun,
    job: &Job,
    output: Output,
    path: &Path,
    existing: Existing,
) -> Result<usize> {
    ensure!(!run.predicts_links(), "the run predicts links, not classes");
    let scale = run.description.preprocessing.targets.as_ref();
    ensure!(
        scale.is_none() || output != Output::Probabilities,
        "the run predicts numbers, which have no probabilities"
    );
    let (dataset, device) = (job.dataset(), job.config().train.device.open()?);
    let (model, nodes) = (run.model(&device)?, dataset.example_count());
    let (layers, width) = match output {
        Output::Embeddings => (model.depth() - 1, run.config().model.hidden),
        _ => (model.depth(), run.description.outputs),
    };
    ensure!(layers > 0, "a model of one layer has no hidden layer to take embeddings from");
    let all: Storage<_> = (0..nodes as u32).map(NodeId).collect();
    let of_nodes = |dataset: &Dataset, nodes| {
        Outputs::new(&run.input()?, dataset, &model, layers, nodes, timed_sampler(job)?.as_ref())
    };
    let plan =
        ExampleOutputs::new(&job.evaluation_set()?, all, run.config().model.pooling, of_nodes)?;
    let format = OutputFormat {
        output,
        width,
        multi_label: run.description.multi_label,
        class_names: run.description.class_names.as_deref(),
        scale: scale.filter(|_| output == Output::Classes),
        nodes: dataset.examples(),
    };
    write_outputs(&plan, (&model, &device), &format, path, existing)?;
    Ok(nodes)
}

pub(super) fn is_csv(path: &Path) -> Result<bool> {
    Ok(output_format(path, PREDICTION_FORMATS)? == "csv")
}

pub(super) fn write_outputs(
    plan: &ExampleOutputs,
    (model, device): (&Gnn, &Device),
    format: &OutputFormat,
    path: &Path,
    existing: Existing,
) -> Result<()> {
    let (is_csv, mut failure) = (is_csv(path)?, None);
    let written = write_atomically(path, existing, |out| {
        let mut file = if is_csv { format.start_csv(out)? } else { format.start_npy(out)? };
        let mut written = Ok(());
        let outcome = plan.run(model, device, |nodes, values| {
            written = match &mut file {
                Started::Csv(sheet) => format.csv(nodes, values, sheet),
                Started::Npy(out) => format.npy(values, out),
            };
            ensure!(written.is_ok(), "the file could not be written");
            Ok(())
        });
        written?;
        outcome.map_err(|error| io::Error::other(failure.insert(error).to_string()))?;
        if let Started::Csv(sheet) = file { sheet.finish() } else { Ok(()) }
    });
    failure.map_or(written.map_err(Error::from), Err)
}

/// A file whose header is written.
enum Started<W: Write> {
    Csv(Box<Sheet<W>>),
    Npy(W),
}

/// Turns the model's rows into those of the file.
pub(super) struct OutputFormat<'a> {
    output: Output,
    width: usize,
    multi_label: bool,
    class_names: Option<&'a [String]>,
    /// Set if the rows are to be a regression's numbers.
    scale: Option<&'a TargetScale>,
    nodes: &'a NodeSet,
}

impl<'a> OutputFormat<'a> {
    pub fn embeddings(nodes: &'a NodeSet, width: usize) -> Self {
        let (multi_label, class_names, scale) = Default::default();
        Self { output: Output::Embeddings, width, multi_label, class_names, scale, nodes }
    }

    fn is_one_class(&self) -> bool {
        self.output == Output::Classes && !self.multi_label && self.scale.is_none()
    }

    fn is_one_number(&self) -> bool {
        self.scale.is_some() && self.width == 1
    }

    fn values(&self, row: &[f32]) -> Vec<f32> {
        if let Some(scale) = self.scale {
            return scale.own_values(row).map(|value| value as f32).collect();
        }
        match (self.output, self.multi_label) {
            (Output::Embeddings, _) => row.to_vec(),
            (Output::Classes, _) => row.iter().map(|&logit| is_flagged(logit).into()).collect(),
            (Output::Probabilities, true) => {
                row.iter().map(|x| (1.0 + (-x).exp()).recip()).collect()
            }
            (Output::Probabilities, false) => {
                let shares = row.iter().map({
                    let largest = row[best_class(row)];
                    move |logit| (logit - largest).exp()
                });
                let total: f32 = shares.clone().sum();
                shares.map(|share| share / total).collect()
            }
        }
    }

    fn start_npy<W: Write>(&self, mut out: W) -> io::Result<Started<W>> {
        match self.is_one_class() {
            true => npy::write_header::<i64>(&mut out, &[self.nodes.count()])?,
            false if self.is_one_number() => {
                npy::write_header::<f32>(&mut out, &[self.nodes.count()])?
            }
            false => npy::write_header::<f32>(&mut out, &[self.nodes.count(), self.width])?,
        }
        Ok(Started::Npy(out))
    }

    fn npy(&self, rows: View, out: &mut impl Write) -> io::Result<()> {
        (0..rows.rows()).map(|row| rows.row(row)).try_for_each(|row| match self.is_one_class() {
            true => npy::write_values(out, &[best_class(row) as i64]),
            false => npy::write_values(out, &self.values(row)),
        })
    }

    fn class_name(&self, class: usize) -> String {
        self.class_names.and_then(|names| names.get(class).cloned()).unwrap_or(class.to_string())
    }

    fn start_csv<W: Write>(&self, out: W) -> io::Result<Started<W>> {
        let columns: Vec<String> = match self.output {
            _ if self.is_one_class() || self.is_one_number() => vec!["prediction".into()],
            Output::Embeddings => (0..self.width).map(|column| format!("e{column}")).collect(),
            _ => (0..self.width).map(|class| self.class_name(class)).collect(),
        };
        let header = ["id"].into_iter().chain(columns.iter().map(String::as_str));
        Ok(Started::Csv(Box::new(Sheet::new(out, header.map(Name::Text))?)))
    }

    fn csv(&self, nodes: &[NodeId], rows: View, sheet: &mut Sheet<impl Write>) -> io::Result<()> {
        nodes.iter().enumerate().try_for_each(|(row, &node)| {
            let (id, row) = (self.nodes.name_of(node), rows.row(row));
            match self.is_one_class() {
                true => sheet.row([id, Name::Text(&self.class_name(best_class(row)))], []),
                false if self.output == Output::Classes && self.multi_label => {
                    let flags = row.iter().map(|&logit| Name::Integer(is_flagged(logit).into()));
                    sheet.row([id].into_iter().chain(flags), [])
                }
                false => sheet.row([id], self.values(row)),
            }
        })
    }
}
