//! Config-driven training, inference and profiling for graphfeed.
