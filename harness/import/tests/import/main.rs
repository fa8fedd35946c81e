//! The readers and writers, against real files and the runtimes that own the formats.

mod armnn_builder;
mod armnn_layers;
mod armnn_models;
mod checkpoint_mutations;
mod checkpoints;
mod exercise;
mod flatbuffer_mutations;
mod hub;
mod images;
mod limits;
mod mutation;
mod onnx_files;
mod onnx_models;
mod onnx_mutations;
mod onnx_writer;
mod stated_configs;
mod stated_metadata;
mod stated_rescaling;
mod support;
mod tflite_models;
mod tflite_operators;
mod tflite_writer;
