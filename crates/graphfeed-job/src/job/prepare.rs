//! From a config to its data, as a model reads it.

use std::sync::OnceLock;

use graphfeed_datasets::Loaded;
use graphfeed_graph::{Dataset, Features, INPUT_FEATURE, NodeSet};

use super::Job;
use crate::{
    Config, Error, Preprocessing, Result, TargetScale,
    data::{EdgeScales, Prepared, memory},
    defaults, ensure, tasks,
};

/// What is known of a job before its data is read.
#[derive(Clone, Copy)]
enum Precedent<'a> {
    /// The config, with fixed defaults.
    Config,
    /// The data has a say in what the config leaves open, for training on this many ranks.
    Open(usize),
    /// Features are made as this run's were.
    Run(&'a Preprocessing),
}

fn lacks_features(set: &NodeSet) -> bool {
    set.features().find(INPUT_FEATURE).is_none()
}

/// Whether nodes without features get random values, and which types get their degrees.
///
/// `view` is the data as its batches have it. A collection's "random values" are its degrees too.
fn stand_ins(config: &mut Config, [dataset, view]: [&Dataset; 2]) -> Result<(bool, Vec<String>)> {
    let (task, sets) = (tasks::of(config), view.graph().node_sets());
    if !sets.iter().any(lacks_features)
        || task.outputs(config, view) == 0
        || !config.loader.features
    {
        return Ok((false, Vec::new()));
    }
    let has_rows = (!task.holds_out_nodes() || sets.len() > 1) && config.model.embedding > 0;
    let is_timed = task.may_have_times(dataset);
    if dataset.collection().is_some()
        || !*config.model.degrees.get_or_insert(!has_rows && !is_timed)
    {
        return Ok((!has_rows, Vec::new()));
    }
    ensure!(!is_timed, "the data has times, so `model.degrees` would count edges of the future");
    let bare = dataset.graph().node_sets().iter().filter(|set| lacks_features(set));
    Ok((false, bare.map(|set| set.name().into()).collect()))
}

impl Job {
    /// A job on `dataset` or else on the config's data, to train a model on this many `ranks`. If the config names no
    /// `model.kind`, the data decides the keys that it leaves unset, and the log says how.
    ///
    /// It leaves [`require_fair_data`](Self::require_fair_data) to its caller.
    pub fn for_training(config: Config, dataset: Option<Dataset>, ranks: usize) -> Result<Self> {
        Self::following(Precedent::Open(ranks), config, dataset)
    }

    /// A job on `dataset` or else on the config's data. With `earlier`, features are made and
    /// rescaled as that job's were. It leaves [`require_fair_data`](Self::require_fair_data) to its caller.
    pub fn prepare(
        config: Config,
        dataset: Option<Dataset>,
        earlier: Option<&Preprocessing>,
    ) -> Result<Self> {
        Self::following(earlier.map_or(Precedent::Config, Precedent::Run), config, dataset)
    }

    fn following(
        precedent: Precedent,
        mut config: Config,
        dataset: Option<Dataset>,
    ) -> Result<Self> {
        let earlier = if let Precedent::Run(run) = precedent { Some(run) } else { None };
        config.check()?;
        if dataset.is_some() {
            config.dataset = config.dataset.for_memory();
        }
        let (task, recipe) = (tasks::of(&config), config.sampler.recipe());
        let reading = Config { dataset: config.dataset_for_task(), ..config.clone() };
        let mut loaded = match dataset {
            Some(dataset) => Loaded::from_memory(dataset, &reading.dataset)?,
            None => memory::load(&reading, earlier.map_or(&[], |earlier| &earlier.files))?,
        };
        if let Some(earlier) = earlier {
            earlier.check_headings(&loaded.feature_names)?;
            earlier.check_categories(&loaded.files)?;
        }
        if let Some(name) = earlier.and_then(|earlier| earlier.labelled_type.as_deref())
            && loaded.dataset.labels().is_none()
            && loaded.dataset.graph().node_type(name).is_ok_and(|of| of != loaded.dataset.target())
        {
            loaded.dataset = Dataset::about(loaded.dataset.graph().clone(), name)?;
        }
        tasks::check_data(&config, &loaded.dataset)?;
        if let Precedent::Open(ranks) = precedent {
            defaults::choose(&mut config, &loaded, ranks);
        }
        let view = recipe.batch_view(&loaded.dataset)?;
        let can_train = task.outputs(&config, &view) > 0 && config.loader.features;
        let (random_features, degree_types) = match earlier {
            Some(run) => (run.random_features, run.degree_types.clone()),
            None => stand_ins(&mut config, [&loaded.dataset, &view])?,
        };
        for name in config.model.learned_types.iter().flatten().filter(|_| earlier.is_none()) {
            let found = loaded.dataset.graph().node_type(name);
            found.map_err(|cause| Error::Invalid(format!("`model.learned_types`: {cause}")))?;
        }
        for name in &degree_types {
            let graph = loaded.dataset.graph();
            ensure!(
                lacks_features(graph.node_set(graph.node_type(name)?)),
                "the data has features for `{name}`, but the run had none"
            );
            tracing::info!("no {name} has features, so the degrees stand in for them");
        }
        let uses_labels = can_train && task.holds_out_nodes();
        let unfairness = if earlier.is_some() { None } else { loaded.refusal(uses_labels)? };
        if random_features {
            loaded.fill_features(config.seed)?;
        }
        let open_direction = loaded.require_direction().err().map(|error| error.to_string());
        let Loaded {
            dataset,
            source,
            notes,
            feature_names,
            number_tables,
            transform,
            imported_with,
            is_stored,
            files,
            ..
        } = loaded;
        let mut dataset = memory::within_budget(dataset, &config)?;
        if config.sampler.reverse {
            dataset = dataset.clone().with_graph(dataset.graph().with_reverses())?;
        }
        let keys = imported_with.as_ref().unwrap_or(&config.dataset).clone();
        let mut data = Prepared::new(config, dataset, (keys, files.clone()));
        let (config, dataset, graph) = (&data.config, &data.dataset, data.dataset.graph());
        tracing::info!("{source}: {} nodes, {} edges", graph.nodes(), graph.edges());
        for sparse in graph.node_features(INPUT_FEATURE).flatten().filter_map(|x| x.as_sparse()) {
            let (entries, width) = (sparse.entries(), sparse.width());
            tracing::info!("the features stay sparse: {entries} values in {width} columns");
        }
        notes.iter().for_each(|note| tracing::warn!("{note}"));
        let training_nodes = || task.training_nodes(&data);
        let imported = imported_with.as_ref().map(|keys| keys.normalize).unwrap_or_default();
        let how = config.dataset.normalize.or(imported);
        let normalizers = match earlier {
            Some(earlier) => earlier.normalizers.clone(),
            None => Preprocessing::fit(how, dataset, &number_tables, training_nodes)?,
        };
        let view = recipe.batch_view(dataset)?;
        let edges = match earlier.map(|earlier| &earlier.edges) {
            Some(edges) => edges.check(view.graph(), &files).map(|()| edges.clone()),
            None => EdgeScales::fit((config, how), (view.graph(), &files), || {
                task.training_graph(&data)
            }),
        }?;
        let graph_nodes = dataset.collection().map(|_| {
            let graphs = &dataset.splits().train;
            dataset.nodes_of(graphs).len().max(1) as f32 / graphs.len().max(1) as f32
        });
        let labelled_type = (uses_labels && graph.node_sets().len() > 1)
            .then(|| graph.node_set(dataset.target()).name().into());
        let preprocessing = Preprocessing {
            random_features,
            degree_types,
            feature_names,
            normalizers,
            targets: earlier
                .map_or_else(|| TargetScale::fit(dataset, transform), |run| run.targets.clone()),
            edges,
            graph_nodes: earlier.map_or(graph_nodes, |run| run.graph_nodes),
            labelled_type,
            imported_with,
            files,
        };
        data.dataset = preprocessing.normalize(data.dataset)?;
        if !preprocessing.degree_types.is_empty() {
            // Held-out links must not count. Held-out nodes may, in evaluation.
            let hides_links = earlier.is_none() && !task.holds_out_nodes();
            let seen = if hides_links {
                task.training_graph(&data)?
            } else {
                data.dataset.graph().clone()
            };
            data.dataset = preprocessing.with_degrees(data.dataset, &seen)?;
        }
        Ok(Self {
            batch_view: recipe.batch_view(&data.dataset)?,
            data,
            source,
            preprocessing,
            open_direction,
            unfairness: unfairness.map(|refusal| refusal.to_string()),
            is_stored,
            peers: None,
            training: OnceLock::new(),
        })
    }
}
