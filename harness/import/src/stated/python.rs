//! Python's `repr` of plain data, respelled as JSON. Parsers of Python take time that is exponential in the nesting.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::Value;

/// The value of a literal made of dictionaries, lists, tuples, strings, numbers, `True`, `False` and `None`.
pub fn literal(text: &str) -> Option<Value> {
    let mut json = String::new();
    let mut rest = text.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '\'' | '"' => json += &Value::from(string(&mut rest, next)?).to_string(),
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(if next == '}' { '}' } else { ']' });
            }
            '[' | '{' | ',' | ':' => json.push(next),
            _ if next.is_whitespace() => {}
            _ => json += &word(&mut rest, next),
        }
    }
    serde_json::from_str(&json).ok()
}

fn word(rest: &mut Peekable<Chars>, first: char) -> String {
    let mut word = String::from(first);
    word.extend(std::iter::from_fn(|| rest.next_if(|next| !",:)]}".contains(*next))));
    match word.trim_end() {
        key if rest.peek() == Some(&':') => Value::from(key).to_string(),
        "None" => "null".into(),
        other => other.to_lowercase(),
    }
}

fn string(rest: &mut Peekable<Chars>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match rest.next()? {
            '\\' => text.push(escaped(rest)?),
            end if end == quote => return Some(text),
            other => text.push(other),
        }
    }
}

fn escaped(rest: &mut Peekable<Chars>) -> Option<char> {
    let digits = match rest.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_repr_writes_is_read() {
        let text =
            r#"{0: "potter's wheel", 1: 'a: {b}, \'c\' "d"', 2: 'é\xa0\\', 'x': (1,), 'y': [True, None, -1e-05]}"#;
        let expected = json!({
            "0": "potter's wheel", "1": "a: {b}, 'c' \"d\"", "2": "é\u{a0}\\", "x": [1], "y": [true, null, -1e-5]
        });
        assert_eq!(literal(text), Some(expected));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "{0: 'open", "Path('a')", r"'\x'", &"(".repeat(100_000)] {
            assert_eq!(literal(text), None);
        }
    }
}
