//! A fast, reproducible data loader for training graph neural networks on burn.
