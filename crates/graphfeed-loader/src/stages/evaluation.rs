//! Finds the user's stages that make the input, and moves them to a loader that evaluates.

use graphfeed_sample::Subgraph;

use super::{
    stage::{Role, SlotType, Stage},
    standard::{COLLATE, COLLATED_INPUT, GATHER, SEEDS},
    topology::{Stages, Topology},
};
use crate::{Batch, BatchSeeds, Result, Size, Targets};

/// A loader's stages but those for training only, each after those that feed it.
pub(crate) struct EvaluatedStages(Vec<Stage>);

/// The user's stages between the subgraph and the input of a batch.
#[derive(Clone)]
pub(crate) struct InputStages {
    stages: Vec<Stage>,
    /// The stage and slot that give the input.
    output: (String, usize),
}

/// Whether any loader has a value of this type for each batch, before it has the input.
fn describes_batch(slot: &SlotType) -> bool {
    let (subgraph, seeds) = (SlotType::of::<Subgraph>(), SlotType::of::<BatchSeeds>());
    [subgraph, seeds, SlotType::of::<Targets>(), SlotType::of::<Size>()].contains(slot)
}

impl EvaluatedStages {
    pub fn of(topology: &Topology) -> Self {
        let mut stages = topology.stages.clone();
        while let Some(place) = stages.iter().position(|stage| stage.role == Role::TrainingOnly) {
            let skipped = stages.remove(place);
            let sources = stages.iter_mut().flat_map(|stage| &mut stage.sources);
            for source in sources.filter(|source| source.0 == skipped.name) {
                *source = skipped.sources[source.1].clone();
            }
        }
        Self(stages)
    }

    pub fn has_standard(&self, name: &str) -> bool {
        self.0.iter().any(|stage| stage.name == name && stage.is_standard())
    }

    /// `None` if the input goes straight from the standard `gather` into the batch.
    pub fn input_stages(&self) -> Option<InputStages> {
        let collate = self.0.iter().find(|stage| stage.name == COLLATE && stage.is_standard())?;
        let output = collate.sources[COLLATED_INPUT].clone();
        let mut stages = self.needed_by(&output.0, |slot| !describes_batch(slot));
        stages.retain(|stage| !stage.is_standard());
        (!stages.is_empty()).then_some(InputStages { stages, output })
    }

    /// The user's stages that could change the input: those that make it, and any that gives a batch.
    pub fn touching_input(&self) -> Vec<String> {
        let late = self.0.iter().filter(|stage| gives_batch(stage) && !stage.is_standard());
        let mut names = self.input_stages().map_or_else(Vec::new, |input| input.names());
        names.extend(late.map(|stage| stage.name.clone()));
        names
    }

    /// All that leads to the batch as it is handed out.
    pub fn whole(&self) -> Result<Topology> {
        let output = self.0.iter().rfind(|stage| gives_batch(stage)).map_or(COLLATE, Stage::name);
        checked(self.needed_by(output, |_| true))
    }

    /// All that leads to `collate`, with other random streams for the stages that make the input.
    pub fn reseeded(&self) -> Result<Topology> {
        let names = self.input_stages().map_or_else(Vec::new, |input| input.names());
        let mut stages = self.needed_by(COLLATE, |_| true);
        stages.iter_mut().for_each(|stage| stage.is_reseeded = names.contains(&stage.name));
        checked(stages)
    }

    /// The stage of this name, and those that feed it through slots that are `followed`.
    fn needed_by(&self, name: &str, followed: impl Fn(&SlotType) -> bool) -> Vec<Stage> {
        let mut names = vec![name];
        for stage in self.0.iter().rev() {
            if names.contains(&stage.name()) {
                let slots = stage.sources.iter().zip(&stage.input_types);
                names.extend(slots.filter(|slot| followed(slot.1)).map(|slot| slot.0.0.as_str()));
            }
        }
        self.0.iter().filter(|stage| names.contains(&stage.name())).cloned().collect()
    }
}

fn gives_batch(stage: &Stage) -> bool {
    stage.output_types.contains(&SlotType::of::<Batch>())
}

fn checked(stages: Vec<Stage>) -> Result<Topology> {
    Stages { stages, allows_unread: true, first_mistake: None }.build()
}

impl InputStages {
    pub fn names(&self) -> Vec<String> {
        self.stages.iter().map(|stage| stage.name.clone()).collect()
    }

    /// Has them make the input of another loader's batches.
    pub fn install(self, into: &mut Stages) {
        let Some(place) = into.stages.iter().position(|stage| stage.name == COLLATE) else {
            return;
        };
        let collate = into.stages[place].clone();
        into.stages[place].sources[COLLATED_INPUT] = self.output;
        into.allows_unread = true;
        for mut stage in self.stages {
            for (source, slot) in stage.sources.iter_mut().zip(&stage.input_types) {
                if describes_batch(slot) {
                    let read = collate.input_types.iter().position(|read| read == slot);
                    *source =
                        read.map_or_else(|| (SEEDS.into(), 0), |at| collate.sources[at].clone());
                }
            }
            if into.stages.iter().any(|old| old.name == stage.name) {
                into.replace(stage);
            } else {
                into.add(stage);
            }
        }
    }
}

impl Stages {
    /// Whether no stage of the user's makes or reads the input before the batch is collated.
    pub(crate) fn has_standard_input(&self) -> bool {
        let has_part = |stage: &&Stage| {
            stage.name == GATHER || stage.sources.iter().any(|source| source.0 == GATHER)
        };
        self.stages.iter().filter(has_part).all(Stage::is_standard)
    }
}
