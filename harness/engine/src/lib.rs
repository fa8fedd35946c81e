//! Internal to icbench: the back-end interface, the reference back end and the tuner.
