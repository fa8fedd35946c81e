//! Internal to icbench: readers and writers of model files and checkpoints.
