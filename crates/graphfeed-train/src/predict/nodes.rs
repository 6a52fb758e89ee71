//! Exact outputs of a saved run for every node or graph, streamed into a file.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use burn::tensor::Device;
use graphfeed_burn::GraphModel;
use graphfeed_datasets::{npy, sheet::Sheet};
use graphfeed_graph::{
    Dataset, Error as FileError, Name, NodeId, NodeSet, Storage,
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
    pooling::{ExampleOutputs, Readout},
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
    let (dataset, device) = (job.dataset(), job.config().train.device.open()?);
    let (model, format) = (run.model_for(job, &device)?, OutputFormat::new(run, job, output)?);
    let all = (0..dataset.example_count() as u32).map(NodeId).collect();
    let plan = example_outputs((run, job), &model, output, (&job.evaluation_set()?, all))?;
    write_outputs(&plan, (&model, &device), &format, path, existing)?;
    Ok(dataset.example_count())
}

/// Plans the rows that `output` is made from, for some examples of `dataset`.
pub(crate) fn example_outputs(
    (run, job): (&SavedRun, &Job),
    model: &Gnn,
    output: Output,
    (dataset, examples): (&Dataset, Storage<NodeId>),
) -> Result<ExampleOutputs> {
    let (layers, readout) = match output {
        Output::Embeddings => (model.depth() - 1, Readout::of(job).for_embeddings()),
        _ => (model.depth(), Readout::of(job)),
    };
    ensure!(layers > 0, "a model of one layer has no hidden layer to take embeddings from");
    ExampleOutputs::new(dataset, examples, readout, |dataset, nodes| {
        Outputs::new(&run.input()?, dataset, model, layers, nodes, timed_sampler(job)?.as_ref())
    })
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
    let (is_csv, failed) = (is_csv(path)?, |cause| Error::from(FileError::io(path)(cause)));
    write_computed(path, existing, |out| {
        let mut file =
            if is_csv { format.start_csv(out) } else { format.start_npy(out) }.map_err(failed)?;
        plan.run(model, device, |nodes, values| {
            match &mut file {
                Started::Csv(sheet) => format.csv(nodes, values, sheet),
                Started::Npy(out) => format.npy(values, out),
            }
            .map_err(failed)
        })?;
        if let Started::Csv(sheet) = file { sheet.finish().map_err(failed) } else { Ok(()) }
    })
}

/// Writes a file whole or not at all, where what fills it may fail for reasons of its own.
pub(super) fn write_computed(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let mut failure = None;
    let written = write_atomically(path, existing, |out| match fill(out) {
        Err(Error::Graph(FileError::Io { path: own, cause })) if own == path => Err(cause),
        outcome => outcome.map_err(|error| io::Error::other(failure.insert(error).to_string())),
    });
    failure.map_or(written.map_err(Error::from), Err)
}

/// A file whose header is written.
enum Started<W: Write> {
    Csv(Box<Sheet<W>>),
    Npy(W),
}

/// Turns the model's rows into those of the file.
pub(crate) struct OutputFormat<'a> {
    output: Output,
    width: usize,
    multi_label: bool,
    least_logit: f32,
    class_names: Option<&'a [String]>,
    /// Set if the rows are to be a regression's numbers.
    scale: Option<&'a TargetScale>,
    nodes: &'a NodeSet,
}

impl<'a> OutputFormat<'a> {
    pub fn new(run: &'a SavedRun, job: &'a Job, output: Output) -> Result<Self> {
        ensure!(!run.predicts_links(), "the run predicts links, not classes");
        let scale = run.description.preprocessing.targets.as_ref();
        ensure!(
            scale.is_none() || output != Output::Probabilities,
            "the run predicts numbers, which have no probabilities"
        );
        Ok(Self {
            output,
            width: match output {
                Output::Embeddings => run.config().model.hidden,
                _ => Readout::of(job).width(run.description.outputs),
            },
            multi_label: run.description.multi_label,
            least_logit: job.config().train.least_logit(),
            class_names: run.description.class_names.as_deref(),
            scale: scale.filter(|_| output == Output::Classes),
            nodes: job.dataset().examples(),
        })
    }

    pub fn embeddings(nodes: &'a NodeSet, width: usize) -> Self {
        let (multi_label, least_logit, class_names, scale) = Default::default();
        Self {
            output: Output::Embeddings,
            width,
            multi_label,
            least_logit,
            class_names,
            scale,
            nodes,
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether a multi-label class with this logit is answered.
    pub fn answers(&self, logit: f32) -> bool {
        is_flagged(logit - self.least_logit)
    }

    fn is_one_class(&self) -> bool {
        self.output == Output::Classes && !self.multi_label && self.scale.is_none()
    }

    fn is_one_number(&self) -> bool {
        self.scale.is_some() && self.width == 1
    }

    pub fn values(&self, row: &[f32]) -> Vec<f32> {
        if let Some(scale) = self.scale {
            return scale.own_values(row).map(|value| value as f32).collect();
        }
        match (self.output, self.multi_label) {
            (Output::Embeddings, _) => row.to_vec(),
            (Output::Classes, _) => row.iter().map(|&logit| self.answers(logit).into()).collect(),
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

    pub fn class_name(&self, class: usize) -> String {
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
                    let flags = row.iter().map(|&logit| Name::Integer(self.answers(logit).into()));
                    sheet.row([id].into_iter().chain(flags), [])
                }
                false => sheet.row([id], self.values(row)),
            }
        })
    }
}
