//! Balanced graph partitions and their cache for graphfeed.
