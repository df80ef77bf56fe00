//! Reads a language model in the ARPA text format.

use std::io::BufRead;

use super::language_model::{LanguageModel, MAX_NGRAM_ORDER, Ngram, compute_ngram_key};
use crate::text::hash_table::hash_key;

/// An error from reading an ARPA file.
#[derive(Debug, thiserror::Error)]
pub enum ArpaError {
    /// An I/O error occurred.
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    /// The input contains no n-grams.
    #[error("no `\\1-grams:` section found: the input is not an ARPA text file")]
    NoUnigrams,
    /// An n-gram line is malformed.
    #[error(
        "line {line}: expected a log probability, {order} words and an optional back-off weight"
    )]
    InvalidLine {
        /// The 1-based line number.
        line: usize,
        /// The n-gram order of the enclosing section.
        order: usize,
    },
    /// The input ends before the end marker.
    #[error("the file is truncated: the `\\end\\` marker is missing")]
    Truncated,
}

impl LanguageModel {
    /// Parses an ARPA `file`. Words are lower-cased, and n-grams of order above five are ignored.
    pub fn from_arpa(file: impl BufRead) -> Result<Self, ArpaError> {
        let (mut ngrams, mut section) = (Vec::new(), None);
        for (line_number, line) in (1..).zip(file.split(b'\n')) {
            let line = String::from_utf8_lossy(&line?).trim_ascii().to_lowercase();
            let heading = line.strip_prefix('\\').and_then(|rest| rest.strip_suffix("-grams:"));
            match (heading.and_then(|order| order.parse().ok()), section) {
                (Some(order), _) => section = Some(order),
                _ if line == "\\end\\" && ngrams.is_empty() => break,
                _ if line == "\\end\\" => return Ok(Self::new(ngrams)),
                (_, Some(order @ ..=MAX_NGRAM_ORDER)) if !line.is_empty() => {
                    let ngram = parse_ngram(&line, order);
                    ngrams.push(ngram.ok_or(ArpaError::InvalidLine { line: line_number, order })?);
                }
                _ => {}
            }
        }
        Err(if ngrams.is_empty() { ArpaError::NoUnigrams } else { ArpaError::Truncated })
    }
}

fn parse_ngram(line: &str, order: usize) -> Option<Ngram> {
    let parse_number = |field: &str| field.parse::<f32>().ok().filter(|number| !number.is_nan());
    let mut fields = line.split_ascii_whitespace();
    let probability = parse_number(fields.next()?)?;
    let word_hashes = Vec::from_iter(fields.by_ref().take(order).map(hash_key));
    let back_off = fields.next().map_or(Some(0.0), parse_number)?;
    let ngram =
        Ngram { key: compute_ngram_key(&word_hashes), log_probability: probability, back_off };
    (word_hashes.len() == order && fields.next().is_none()).then_some(ngram)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::segment::tests::normalize_words;

    const ARPA_FIXTURE: &str = "Made by hand\r\n\\data\\\r\nngram 1=5\nngram 2=2\nngram 3=1\n\n\\1-grams:\n\
        -99 <s> -0.4\n-1.0\t</s>\n-1.2\tOwls\t-0.2\n-3 owls\n-2.0 sleep 0.2\n\n\
        \\2-grams:\n-0.6 <s> owls -0.8\n-0.8 owls sleep\n\n\\3-grams:\n-0.2 <s> owls sleep\n\n\\end\\\n";

    #[test]
    fn scoring_backs_off_to_longest_known_ngram() {
        let model = LanguageModel::from_arpa(ARPA_FIXTURE.as_bytes()).unwrap();
        let cases = [
            ("Owls sleep", (-0.6 - 0.2 + (0.2 - 1.0)) / 3.0),
            ("owls", (-0.6 + (-0.8 - 0.2 - 1.0)) / 2.0),
            ("sleep owls", ((-0.4 - 2.0) + (0.2 - 1.2) + (-0.2 - 1.0)) / 3.0),
            ("badgers", ((-0.4 - 7.5) - 1.0) / 2.0),
        ];
        for (text, expected) in cases {
            let actual = model.compute_fluency(&normalize_words(text));
            assert!((actual - expected).abs() < 1e-5, "{text}: got {actual}, expected {expected}");
        }
    }

    #[test]
    fn invalid_file_is_rejected_with_specific_error() {
        let get_parse_error = |file: &str| LanguageModel::from_arpa(file.as_bytes()).err().unwrap();
        assert!(matches!(get_parse_error("owls sleep\n\\end\\"), ArpaError::NoUnigrams));
        assert!(matches!(
            get_parse_error(&ARPA_FIXTURE.replace("\\end\\", "")),
            ArpaError::Truncated
        ));
        for line in ["-0.8 owls", "often owls sleep", "NaN owls sleep", "-0.8 owls sleep 0 0"] {
            let error = get_parse_error(&ARPA_FIXTURE.replace("-0.8 owls sleep", line));
            assert!(
                matches!(error, ArpaError::InvalidLine { line: 16, order: 2 }),
                "{line}: {error}"
            );
        }
    }
}
