mod atomic_file;
mod conformance;
mod tuner;
