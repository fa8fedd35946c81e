//! Internal to icbench: the CPU back end.
