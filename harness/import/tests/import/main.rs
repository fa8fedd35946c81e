//! The readers and writers, against real files and the runtimes that own the formats.

mod support;
mod tflite_models;
mod tflite_operators;
mod tflite_writer;
