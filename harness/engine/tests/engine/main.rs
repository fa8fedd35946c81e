mod conformance;
mod tuner;
