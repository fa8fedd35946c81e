//! Protobuf's text format, translated to the binary encoding so that both forms share one reader.

use super::schema::{Field, Kind, model};
use super::wire::Writer;

/// Deeper than any ONNX model, subgraphs included, and shallow enough for the stack.
const MAX_DEPTH: usize = 64;

/// The binary encoding of a `ModelProto` in text form. Errors give the line.
pub fn to_binary(text: &str) -> Result<Vec<u8>, String> {
    let mut parser = Parser { rest: text.trim_start_matches('\u{feff}'), depth: 0 };
    parser.message(Some(model::FIELDS), None).map(Writer::into_bytes).map_err(|reason| {
        let line = text[..text.len() - parser.rest.len()].matches('\n').count() + 1;
        format!("line {line}: {reason}")
    })
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The next character that is neither space nor comment.
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        self.rest.chars().next()
    }

    fn accept(&mut self, punctuation: char) -> bool {
        let found = self.peek() == Some(punctuation);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// A name or a number.
    fn word(&mut self) -> Result<&'a str, String> {
        let first = self.peek().ok_or("the text ends too early")?;
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c));
        let word = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        if word.is_empty() { Err(format!("{first:?} is out of place")) } else { Ok(word) }
    }

    /// Reads fields up to `closer`, or to the end of the text. Without `fields` they are only skipped.
    fn message(&mut self, fields: Option<&[Field]>, closer: Option<char>) -> Result<Writer, String> {
        let mut out = Writer::default();
        while self.peek() != closer {
            let name = self.word()?;
            let field = match fields {
                Some(fields) => *(fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)))
                    .ok_or_else(|| format!("ONNX has no field {name:?} here"))?,
                None => model::DOC_STRING,
            };
            self.accept(':');
            if self.accept('[') {
                while !self.accept(']') {
                    out = self.value(field, out)?;
                    self.accept(',');
                }
            } else {
                out = self.value(field, out)?;
            }
            let _ = self.accept(',') || self.accept(';');
        }
        closer.map(|closer| self.accept(closer));
        Ok(out)
    }

    fn nested(&mut self, fields: Option<&[Field]>) -> Result<Writer, String> {
        let closer = [('{', '}'), ('<', '>')].into_iter().find(|&(opener, _)| self.accept(opener));
        let (_, closer) = closer.ok_or("'{' is missing")?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("messages are nested more than {MAX_DEPTH} deep"));
        }
        let message = self.message(fields, Some(closer))?;
        self.depth -= 1;
        Ok(message)
    }

    fn value(&mut self, field: Field, out: Writer) -> Result<Writer, String> {
        let unfit = |word: &str| format!("{word:?} is not a value for {}", field.name.to_lowercase());
        Ok(match field.kind {
            Kind::Message(fields) => out.bytes(field, self.nested(Some(fields))?),
            Kind::Bytes => out.bytes(field, self.string()?),
            Kind::Int => out.int(field, self.word().and_then(|word| integer(word).ok_or_else(|| unfit(word)))?),
            Kind::Float => out.float(field, self.word().and_then(|word| real(word).ok_or_else(|| unfit(word)))?),
            Kind::Double => out.double(field, self.word().and_then(|word| real(word).ok_or_else(|| unfit(word)))?),
            Kind::Enum(names) => {
                let word = self.word()?;
                let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|code| code as i64);
                out.int(field, named.or_else(|| integer(word)).ok_or_else(|| unfit(word))?)
            }
            Kind::Ignored => {
                match self.peek() {
                    Some('{' | '<') => drop(self.nested(None)?),
                    Some('"' | '\'') => drop(self.string()?),
                    _ => drop(self.word()?),
                }
                out
            }
        })
    }

    /// One or more adjacent quoted strings, with C's escapes.
    fn string(&mut self) -> Result<Vec<u8>, String> {
        if !matches!(self.peek(), Some('"' | '\'')) {
            return Err("a quoted string is missing".into());
        }
        let mut out = Vec::new();
        while let Some(quote @ ('"' | '\'')) = self.peek() {
            self.accept(quote);
            loop {
                let end = self.rest.find([quote, '\\', '\n']).ok_or("a string is not closed")?;
                out.extend(&self.rest.as_bytes()[..end]);
                let stop = self.rest.as_bytes()[end];
                if stop == b'\n' {
                    return Err("a string is not closed".into());
                }
                self.rest = &self.rest[end + 1..];
                if stop != b'\\' {
                    break;
                }
                self.escape(&mut out).ok_or("a string has an unknown escape")?;
            }
        }
        Ok(out)
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let first = *self.rest.as_bytes().first().filter(|byte| byte.is_ascii())?;
        if first.is_ascii_digit() {
            out.push(self.digits(8, 3)?.try_into().ok()?);
            return Some(());
        }
        self.rest = &self.rest[1..];
        match first {
            b'x' => out.push(self.digits(16, 2)?.try_into().ok()?),
            b'u' | b'U' => {
                let code = self.digits(16, if first == b'u' { 4 } else { 8 })?;
                out.extend(char::from_u32(code)?.to_string().bytes());
            }
            _ => out.push(b"\x07\x08\x0c\n\r\t\x0b\\'\"?"[b"abfnrtv\\'\"?".iter().position(|&byte| byte == first)?]),
        }
        Some(())
    }

    fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let count = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok()
    }
}

/// Decimal, hexadecimal after `0x`, or octal after `0`.
fn integer(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    (sign * i128::from(u64::from_str_radix(digits, radix).ok()?)).try_into().ok()
}

fn real<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_bytes() {
        let plain =
            r#"graph { initializer { dims: 8 dims: 16 data_type: 1 float_data: 0.5 raw_data: "A\n\303\251" } }"#;
        let varied = "\u{feff}# A title\r\ngraph: <\r\n\tinitializer { dims: [010, 0x10]; data_type: FLOAT, # note\r\n\
            float_data: 5e-1f doc_string: \"}\" metadata_props { key: 'a' } raw_data: '\\x41' \"\\12\\u00e9\" } >\r\n";
        assert_eq!(to_binary(varied).unwrap(), to_binary(plain).unwrap());
    }

    #[test]
    fn faults_are_reported_with_their_line() {
        for (text, message) in [
            ("graph {\n nodes { } }", "line 2: ONNX has no field \"nodes\" here"),
            ("ir_version: seven", "line 1: \"seven\" is not a value for ir_version"),
            ("\n\nproducer_name: \"open\n", "line 3: a string is not closed"),
            ("graph { node {\n}", "line 2: the text ends too early"),
            ("graph { } }", "line 1: '}' is out of place"),
            (&"functions {".repeat(100_000), "line 1: messages are nested more than 64 deep"),
        ] {
            assert_eq!(to_binary(text).unwrap_err(), message);
        }
    }
}
