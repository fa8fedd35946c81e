//! Arm NN's driver for Android's neural networks API, over standard input and output.

fn main() -> std::process::ExitCode {
    icbench_armnn::nn_driver::main()
}
