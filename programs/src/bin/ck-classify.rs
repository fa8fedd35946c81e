//! CK's MobileNet benchmark program.

fn main() -> std::process::ExitCode {
    icbench::ck::classify_main()
}
