mod atomic_file;
mod conformance;
mod fallback;
mod tuner;
