//! The ordered, prefetching batch loader of graphfeed.
