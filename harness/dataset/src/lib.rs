//! Internal to icbench: image folders, labels, decoding and preprocessing.
