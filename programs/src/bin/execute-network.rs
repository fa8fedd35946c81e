//! Arm NN's ExecuteNetwork.

fn main() -> std::process::ExitCode {
    icbench_armnn::execute_network::main()
}
