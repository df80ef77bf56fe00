//! Letter-case transformations, used to train and test models without capitalization cues.

/// A letter-case transformation that removes the capitalization cue for proper nouns.
#[derive(Clone, Copy, Debug)]
pub enum CaseTransform {
    /// All lowercase.
    Lower,
    /// All uppercase.
    Upper,
    /// Title case.
    Title,
}

impl CaseTransform {
    /// All variants.
    pub const ALL: [Self; 3] = [Self::Lower, Self::Upper, Self::Title];

    /// Returns a copy of `words` with the transformation applied.
    pub fn recase_words(self, words: &[String]) -> Vec<String> {
        const MINOR_WORDS: [&str; 12] =
            ["a", "an", "the", "and", "or", "of", "to", "in", "on", "at", "for", "with"];
        // Lines with an odd word count, about half of all, also capitalize the minor words.
        let skips_minor_words = words.len().is_multiple_of(2);
        let recase_word = |word: &String| match self {
            Self::Lower => word.to_lowercase(),
            _ if word.contains("://") || word.starts_with('&') => word.clone(),
            Self::Upper => word.to_uppercase(),
            Self::Title if skips_minor_words && MINOR_WORDS.contains(&word.as_str()) => {
                word.clone()
            }
            Self::Title => {
                let (first, rest) = word.split_at(word.ceil_char_boundary(1));
                first.to_uppercase() + rest
            }
        };
        words.iter().map(recase_word).collect()
    }
}
