fn main() -> std::process::ExitCode {
    icbench::main()
}
