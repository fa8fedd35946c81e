//! Internal to icbench: the wgpu back end.
