//! Benchmark an image classifier and check its answers.
