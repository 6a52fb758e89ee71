//! Users' files, named data sets and a graph generator for graphfeed.
