//! Image-classification benchmarks on CPUs and GPUs, with checked answers.
