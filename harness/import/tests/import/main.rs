//! The readers and writers, against real files and the runtimes that own the formats.

mod armnn_builder;
mod armnn_layers;
mod armnn_models;
mod flatbuffer_mutations;
mod mutation;
mod support;
mod tflite_models;
mod tflite_operators;
mod tflite_writer;
