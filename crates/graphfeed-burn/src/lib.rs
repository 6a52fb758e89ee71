//! Graph batches as burn tensors, with sparse operations and layers.
