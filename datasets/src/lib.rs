//! Internal to icbench: sample photographs and ImageNet's class names.
