//! Converts Python and JavaScript literal syntax to JSON.

use crate::intake::python;

/// Rewrites single-quoted strings, `None`, `NaN`, `True`, `False`, dates, trailing commas, and
/// control characters or lone surrogates in strings. Other syntax errors are left for the parser to
/// report.
pub(super) fn repair_json(source: &str) -> String {
    let mut json = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(first_char) = rest.chars().next() {
        if matches!(first_char, '"' | '\'') {
            let Some((text, remainder)) = python::parse_string_literal(rest) else { break };
            json += &serde_json::Value::String(text).to_string();
            rest = remainder;
            continue;
        }
        let word_end = rest.find(|character: char| !character.is_ascii_alphabetic());
        let (token, remainder) =
            rest.split_at(word_end.unwrap_or(rest.len()).max(first_char.len_utf8()));
        if token == "datetime" {
            json += "null";
            rest = remainder.split_once(')').map_or("", |(_, remainder)| remainder);
            continue;
        }
        json += match token {
            "None" | "NaN" | "nan" | "Infinity" | "undefined" => "null",
            "True" => "true",
            "False" => "false",
            "-" if remainder.starts_with("Infinity") => "",
            "," if remainder.trim_start().starts_with(['}', ']']) => "",
            _ => token,
        };
        rest = remainder;
    }
    json + rest
}

#[cfg(test)]
mod tests {
    use super::repair_json;

    #[test]
    fn python_and_javascript_literals_convert_to_json() {
        assert_eq!(
            repair_json(r#"{'a': 'it\'s', 'b': [None, True,],}"#),
            r#"{"a": "it's", "b": [null, true]}"#
        );
        assert_eq!(
            repair_json("{\"a\":\"NaN\t\\ud83d\",\"b\":NaN}"),
            "{\"a\":\"NaN\\t\u{fffd}\",\"b\":null}"
        );
    }
}
