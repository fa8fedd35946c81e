//! Unrolls the loops that shaders mark. WGSL has no such hint, and an array that a loop indexes leaves the registers.

use std::collections::HashMap;

/// Longer loops stay loops.
const MAX_STEPS: usize = 64;

/// Replaces each `for (var i = 0u; i < BOUND; i++) { // unroll` by one block a step.
///
/// The bound is a literal or one of `constants`, and the loop ends with a brace under its `for`.
pub fn unroll(text: &str, constants: &HashMap<&str, usize>) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after;
        let indent = &line[..line.len() - line.trim_start().len()];
        let marked = header(line.trim(), constants).filter(|(_, steps)| *steps <= MAX_STEPS);
        let Some(((counter, steps), (body, after))) = marked.and_then(|marked| Some((marked, body_of(rest, indent)?)))
        else {
            if !line.trim_start().starts_with("//") {
                result.extend([line.trim_start(), "\n"]);
            }
            continue;
        };
        let body = unroll(body, constants);
        for step in 0..steps {
            result += &format!("{{ let {counter} = {step}u;\n{body}}}\n");
        }
        rest = after;
    }
    result
}

fn header<'a>(line: &'a str, constants: &HashMap<&str, usize>) -> Option<(&'a str, usize)> {
    let (counter, rest) = line.strip_suffix("// unroll")?.strip_prefix("for (var ")?.split_once(" = 0u; ")?;
    let (_, bound) = rest.split_once(';')?.0.split_once(" < ")?;
    let steps = constants.get(bound).copied().or_else(|| bound.strip_suffix('u')?.parse().ok());
    Some((counter, steps.unwrap_or_else(|| panic!("the prelude does not give the bound {bound}"))))
}

/// Splits the text after a loop's first line into its body and what follows the loop.
fn body_of<'a>(text: &'a str, indent: &str) -> Option<(&'a str, &'a str)> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_end().strip_prefix(indent) == Some("}") {
            return Some((&text[..start], &text[start + line.len()..]));
        }
        start += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const NESTED: &str = "for (var i = 0u; i < N; i++) { // unroll
    for (var j = 0u; j < 1u; j++) { // unroll
        f(i, j);
    }
}
g();
";

    #[test]
    fn nested_loops_are_unrolled() {
        let step = |i| format!("{{ let i = {i}u;\n{{ let j = 0u;\nf(i, j);\n}}\n}}\n");
        assert_eq!(unroll(NESTED, &[("N", 2)].into()), format!("{}{}g();\n", step(0), step(1)));
    }

    #[test]
    fn a_long_loop_stays() {
        let result = unroll(NESTED, &[("N", 1000)].into());
        assert!(result.starts_with("for (var i") && result.matches("f(i, j)").count() == 1, "{result}");
    }
}
