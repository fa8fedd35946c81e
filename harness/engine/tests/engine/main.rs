mod conformance;
mod fallback;
mod tuner;
