//! Arm NN's ExecuteNetwork.

fn main() -> std::process::ExitCode {
    icbench::execute_network::main()
}
