use std::{
    any::{Any, TypeId, type_name},
    pin::Pin,
    sync::Arc,
};

use graphfeed_graph::random::Rng;
use graphfeed_sample::Scratch;

use crate::{BoxError, Position};

/// The value in a slot, of any type.
pub type SlotValue = Arc<dyn Any + Send + Sync>;
pub(super) type Outcome = Result<Vec<SlotValue>, BoxError>;
type BoxFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;
type BlockingWork = dyn Fn(StageContext, &mut Scratch, Vec<SlotValue>) -> Outcome + Send + Sync;

/// What a stage knows about the batch that it works on.
#[derive(Debug)]
#[non_exhaustive]
pub struct StageContext {
    /// Where the batch stands in the stream.
    pub position: Position,
    /// This stage's own stream for this batch. Use no other randomness, and the batch is repeatable.
    pub rng: Rng,
}

/// The type of the value in a slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlotType {
    id: TypeId,
    pub(super) name: &'static str,
}

impl SlotType {
    pub(super) fn of<T: Any>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}

/// A tuple of up to six `Arc`s. [`Arc::unwrap_or_clone`] copies nothing for a value's only reader.
pub trait Inputs: Send + Sized + 'static {
    /// Each slot's type.
    fn types() -> Vec<SlotType>;
    /// The tuple, if `values` have those types.
    fn unpack(values: Vec<SlotValue>) -> Option<Self>;
}

/// A tuple of up to six values.
pub trait Outputs: 'static {
    /// Each slot's type.
    fn types() -> Vec<SlotType>;
    /// A value for each slot.
    fn pack(self) -> Vec<SlotValue>;
}

macro_rules! tuples {
    ($(($($slot:ident $index:tt),*))*) => {$(
        impl<$($slot: Any + Send + Sync),*> Inputs for ($(Arc<$slot>,)*) {
            fn types() -> Vec<SlotType> {
                vec![$(SlotType::of::<$slot>()),*]
            }

            fn unpack(values: Vec<SlotValue>) -> Option<Self> {
                let _values = &mut values.into_iter();
                Some(($(_values.next()?.downcast::<$slot>().ok()?,)*))
            }
        }

        impl<$($slot: Any + Send + Sync),*> Outputs for ($($slot,)*) {
            fn types() -> Vec<SlotType> {
                vec![$(SlotType::of::<$slot>()),*]
            }

            fn pack(self) -> Vec<SlotValue> {
                vec![$(Arc::new(self.$index)),*]
            }
        }
    )*};
}
tuples!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

#[derive(Clone)]
pub(super) enum Work {
    Blocking(Arc<BlockingWork>),
    Async(Arc<dyn Fn(StageContext, Vec<SlotValue>) -> BoxFuture + Send + Sync>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Standard,
    Custom,
    TrainingOnly,
}

/// One step in the making of a batch. It sees nodes by their ids in the whole data set.
#[derive(Clone)]
pub struct Stage {
    pub(super) name: String,
    /// For each input slot, the stage and output slot that feed it.
    pub(super) sources: Vec<(String, usize)>,
    pub(super) input_types: Vec<SlotType>,
    pub(super) output_types: Vec<SlotType>,
    pub(super) work: Work,
    pub(super) role: Role,
    /// Changes its random stream, to show whether its result depends on that.
    pub(super) is_reseeded: bool,
}

impl Stage {
    /// A stage that computes, on the loader's workers.
    pub fn blocking<I: Inputs, O: Outputs>(
        name: &str,
        work: impl Fn(StageContext, I) -> Result<O, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::with_scratch(name, move |context, _, inputs| work(context, inputs))
    }

    /// A blocking stage that also gets its worker's scratch memory, to call a sampler with.
    pub fn with_scratch<I: Inputs, O: Outputs>(
        name: &str,
        work: impl Fn(StageContext, &mut Scratch, I) -> Result<O, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let work = move |context, scratch: &mut Scratch, values| {
            Ok(work(context, scratch, unpack(values))?.pack())
        };
        Self::new::<I, O>(name, Work::Blocking(Arc::new(work)))
    }

    /// A stage that waits, on tokio. It holds no worker, so every batch in the window can be in it.
    ///
    /// Under a [`BatchStream`](crate::BatchStream) it runs on the caller's runtime. An iterator
    /// blocks its thread, so there it runs on a runtime of the loader's own.
    pub fn asynchronous<I: Inputs, O: Outputs, F>(
        name: &str,
        work: impl Fn(StageContext, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O, BoxError>> + Send + 'static,
    {
        let work = move |context, values| -> BoxFuture {
            let outputs = work(context, unpack(values));
            Box::pin(async move { Ok(outputs.await?.pack()) })
        };
        Self::new::<I, O>(name, Work::Async(Arc::new(work)))
    }

    fn new<I: Inputs, O: Outputs>(name: &str, work: Work) -> Self {
        Self {
            name: name.into(),
            sources: Vec::new(),
            input_types: I::types(),
            output_types: O::types(),
            work,
            role: Role::Custom,
            is_reseeded: false,
        }
    }

    /// Names, for each input slot in turn, the stage and output slot that feed it.
    pub fn reading<'a>(self, sources: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        Self {
            sources: sources.into_iter().map(|(stage, slot)| (stage.into(), slot)).collect(),
            ..self
        }
    }

    /// Marks an augmentation, such as noise on the features, which evaluation leaves out.
    ///
    /// Each of its outputs must have the type of the input in the same slot.
    pub fn training_only(self) -> Self {
        Self { role: Role::TrainingOnly, ..self }
    }

    pub(super) fn is_standard(&self) -> bool {
        self.role == Role::Standard
    }

    /// The stage's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it runs on tokio.
    pub fn is_async(&self) -> bool {
        matches!(self.work, Work::Async(_))
    }
}

fn unpack<I: Inputs>(values: Vec<SlotValue>) -> I {
    I::unpack(values).expect("the topology checked the slots' types")
}
