//! Internal to icbench: the graph IR, its passes and the built-in networks.
