//! Cluster, neighbour and subgraph samplers for graphfeed.
