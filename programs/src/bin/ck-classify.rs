//! CK's MobileNet benchmark program.

fn main() -> std::process::ExitCode {
    icbench_ck::classify_main()
}
