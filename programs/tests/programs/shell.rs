//! Shell completions.

use crate::support::{Finished, Sandbox};

#[cfg(unix)]
#[test]
fn bash_completes_subcommands_flags_values_and_files() {
    let sandbox = Sandbox::new();
    sandbox.write("completion", sandbox.icbench("completions bash").expect(0).stdout);
    sandbox.write("model.onnx", "");
    let script = r#". ./completion; COMP_WORDS=(icbench "$@"); COMP_CWORD=$#
        _icbench icbench "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("insp", "inspect"),
        ("run --batch-s", "--batch-size"),
        ("run --layout n", "nchw nhwc"),
        ("run --tuning n", "none normal"),
        ("run --model mod", "model.onnx"),
    ] {
        let completed = Finished::of(sandbox.program("bash", "-c").args([script, "bash"]).args(typed.split(' ')));
        assert_eq!(completed.expect(0).stdout.trim(), offered);
    }
}

#[test]
fn other_shells_get_the_flags_too() {
    for shell in ["zsh", "fish", "PowerShell", "elvish"] {
        assert!(Sandbox::new().icbench(&format!("completions {shell}")).expect(0).stdout.contains("on-bad-image"));
    }
}
