use std::fmt::{self, Write};

use super::stage::{Role, SlotType, Stage};
use crate::{Batch, Error, Result};

/// Stages on their way to becoming a [`Topology`]. Mistakes are reported when it is built.
#[derive(Default)]
pub struct Stages {
    pub(super) stages: Vec<Stage>,
    /// Evaluation runs only some of a loader's stages, so an output may have lost its reader.
    pub(super) allows_unread: bool,
    pub(super) first_mistake: Option<String>,
}

impl Stages {
    /// Adds a stage, which [names its own sources](Stage::reading).
    pub fn add(&mut self, stage: Stage) -> &mut Self {
        self.stages.push(stage);
        self
    }

    /// Puts `stage` behind output slot 0 of `earlier`: it reads that slot first, and whatever read
    /// the slot reads `stage`'s slot 0 instead.
    pub fn insert_after(&mut self, earlier: &str, mut stage: Stage) -> &mut Self {
        let tapped = (earlier.to_string(), 0);
        let sources = self.stages.iter_mut().flat_map(|stage| &mut stage.sources);
        sources
            .filter(|source| **source == tapped)
            .for_each(|source| source.0 = stage.name.clone());
        stage.sources.insert(0, tapped);
        self.add(stage)
    }

    /// Swaps in `stage` for the one of the same name. If it names no sources, it keeps the old ones.
    pub fn replace(&mut self, mut stage: Stage) -> &mut Self {
        match self.stages.iter_mut().find(|old| old.name == stage.name) {
            Some(old) => {
                if stage.sources.is_empty() {
                    stage.sources = std::mem::take(&mut old.sources);
                }
                *old = stage;
            }
            None => {
                let mistake = format!("there is no stage `{}` to replace", stage.name);
                self.first_mistake.get_or_insert(mistake);
            }
        }
        self
    }

    /// Refuses cycles, dangling slots and mismatched types.
    pub fn build(self) -> Result<Topology> {
        let checked = || Topology::new(self.stages, self.allows_unread);
        self.first_mistake.map_or_else(checked, Err).map_err(Error::Invalid)
    }
}

/// An output slot of one stage feeding an input slot of another. Stages are indices.
#[derive(Clone, Copy)]
pub(super) struct Wire {
    pub from: usize,
    pub output: usize,
    pub to: usize,
    pub input: usize,
}

/// A checked graph of stages: one input stage, middle stages, and one output stage that gives a
/// [`Batch`]. It prints as text.
pub struct Topology {
    /// Each after all that feed it.
    pub(super) stages: Vec<Stage>,
    pub(super) wires: Vec<Wire>,
}

impl Topology {
    fn new(stages: Vec<Stage>, allows_unread: bool) -> Result<Self, String> {
        wire(&stages)?;
        let stages = sorted(stages)?;
        let topology = Self { wires: wire(&stages)?, stages };
        let inputs = topology.stages.iter().filter(|stage| stage.sources.is_empty()).count();
        let [_, .., output] = &topology.stages[..] else {
            return Err("a topology needs an input stage and an output stage".into());
        };
        if inputs != 1 {
            return Err(format!("exactly one stage must have no inputs, but {inputs} have none"));
        }
        for (index, stage) in topology.stages.iter().enumerate().rev().skip(1) {
            let is_read = |slot| {
                let reads = |wire: &Wire| (wire.from, wire.output) == (index, slot);
                allows_unread || topology.wires.iter().any(reads)
            };
            if let Some(slot) = (0..stage.output_types.len().max(1)).find(|&slot| !is_read(slot)) {
                return Err(dangling(stage, slot));
            }
        }
        let mut optional = topology.stages.iter().filter(|stage| stage.role == Role::TrainingOnly);
        if let Some(stage) = optional.find(|s| !s.input_types.starts_with(&s.output_types)) {
            return Err(format!(
                "stage `{}` is `training_only`, so it must give the types that it reads",
                stage.name
            ));
        }
        if output.output_types != [SlotType::of::<Batch>()] {
            return Err(dangling(output, 0));
        }
        Ok(topology)
    }

    /// All stages, each after those that feed it.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The stage that reads nothing.
    pub fn input(&self) -> &Stage {
        &self.stages[0]
    }

    /// The stages between the input and the output.
    pub fn middle(&self) -> &[Stage] {
        &self.stages[1..self.stages.len() - 1]
    }

    /// The stage that gives the batch.
    pub fn output(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// The stages that feed `stage`.
    pub fn producers(&self, stage: &str) -> Result<Vec<&str>> {
        let stage = self.find(stage)?;
        Ok(self.names(|other, wire| (wire.from, wire.to) == (other, stage)))
    }

    /// The stages that `stage` feeds.
    pub fn consumers(&self, stage: &str) -> Result<Vec<&str>> {
        let stage = self.find(stage)?;
        Ok(self.names(|other, wire| (wire.from, wire.to) == (stage, other)))
    }

    /// Each (output slot of `from`, input slot of `to`) that are joined.
    pub fn slots(&self, from: &str, to: &str) -> Result<Vec<(usize, usize)>> {
        let ends = (self.find(from)?, self.find(to)?);
        let between = self.wires.iter().filter(|wire| (wire.from, wire.to) == ends);
        Ok(between.map(|wire| (wire.output, wire.input)).collect())
    }

    /// The graph in Graphviz's DOT language. Async stages are dashed.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph loader {\n");
        for (index, stage) in self.stages.iter().enumerate() {
            let style = if stage.is_async() { "dashed" } else { "solid" };
            let _ = writeln!(dot, "  {index} [label={:?}, shape=box, style={style}];", stage.name);
        }
        for Wire { from, output, to, input } in &self.wires {
            let _ = writeln!(dot, "  {from} -> {to} [label=\"{output}:{input}\"];");
        }
        dot + "}\n"
    }

    fn find(&self, name: &str) -> Result<usize> {
        find(&self.stages, name).map_err(Error::Invalid)
    }

    fn names(&self, joined: impl Fn(usize, &Wire) -> bool) -> Vec<&str> {
        let stages = self.stages.iter().enumerate();
        let chosen = stages.filter(|(index, _)| self.wires.iter().any(|wire| joined(*index, wire)));
        chosen.map(|(_, stage)| stage.name()).collect()
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stages.iter().try_for_each(|stage| {
            let sources: Vec<_> =
                stage.sources.iter().map(|(name, slot)| format!("{name}.{slot}")).collect();
            let kind = if stage.is_async() { "async " } else { "" };
            writeln!(f, "{kind}{}({})", stage.name, sources.join(", "))
        })
    }
}

fn dangling(stage: &Stage, slot: usize) -> String {
    format!(
        "output slot {slot} of stage `{}` dangles: only the stage that gives the batch may feed nothing",
        stage.name
    )
}

fn find(stages: &[Stage], name: &str) -> Result<usize, String> {
    let names: Vec<_> = stages.iter().map(Stage::name).collect();
    let found = names.iter().position(|known| *known == name);
    found.ok_or_else(|| format!("there is no stage `{name}`; known: [{}]", names.join(", ")))
}

fn wire(stages: &[Stage]) -> Result<Vec<Wire>, String> {
    let mut wires = Vec::new();
    for (to, Stage { name, sources, input_types, .. }) in stages.iter().enumerate() {
        if find(stages, name)? != to {
            return Err(format!("there are two stages named `{name}`"));
        }
        if sources.len() != input_types.len() {
            let (slots, named) = (input_types.len(), sources.len());
            return Err(format!(
                "stage `{name}` has {slots} input slots, but names {named} sources"
            ));
        }
        for (input, (&(ref source, output), wanted)) in sources.iter().zip(input_types).enumerate()
        {
            let slot = format!("input slot {input} of stage `{name}`");
            let from = find(stages, source).map_err(|cause| format!("{slot} dangles: {cause}"))?;
            match stages[from].output_types.get(output) {
                None => {
                    return Err(format!("{slot} dangles: `{source}` has no output slot {output}"));
                }
                Some(given) if given != wanted => {
                    return Err(format!(
                        "{slot} takes {}, but `{source}` gives {}",
                        wanted.name, given.name
                    ));
                }
                Some(_) => wires.push(Wire { from, output, to, input }),
            }
        }
    }
    Ok(wires)
}

fn sorted(mut waiting: Vec<Stage>) -> Result<Vec<Stage>, String> {
    let mut order = Vec::new();
    while !waiting.is_empty() {
        let is_ready =
            |stage: &Stage| stage.sources.iter().all(|(source, _)| find(&order, source).is_ok());
        let Some(next) = waiting.iter().position(is_ready) else {
            let names: Vec<_> = waiting.iter().map(Stage::name).collect();
            return Err(format!("there is a cycle among the stages [{}]", names.join(", ")));
        };
        order.push(waiting.remove(next));
    }
    Ok(order)
}
