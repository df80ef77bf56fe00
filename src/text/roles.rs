//! Closed word classes that make distinctions which the 25 tags do not.

/// A word class that the chunker and the frame rules use in addition to the tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WordRole {
    /// A word in none of the other classes.
    #[default]
    None,
    /// "who", "which": never an argument.
    Wh,
    /// "that", which is a wh-word directly after a noun phrase.
    That,
    /// A conjunction that starts a clause but is tagged as a preposition.
    Subordinator,
    /// "today": a complete noun phrase.
    RelativeDay,
    /// "very": an adverb that modifies the following adjective.
    Degree,
    /// "Monday": does not continue a noun phrase after a noun.
    Weekday,
    /// "last", "next": do not continue a noun phrase after a noun.
    Sequence,
    /// "everyone": a noun that does not form compounds.
    Indefinite,
    /// "the", "my": a determiner that is not a noun phrase by itself.
    Article,
    /// "and", "or": a coordinating conjunction.
    Coordinator,
    /// "via", "cc": marks the following mention as an attribution.
    Attribution,
    /// A comma.
    Comma,
    /// A single or double quotation mark.
    Quote,
}

impl WordRole {
    /// Returns the role of the folded `word`.
    #[rustfmt::skip]
    pub fn from_word(word: &str) -> Self {
        match word {
            "who" | "whom" | "whose" | "which" | "what" | "whoever" | "whatever" | "where" | "when"
            | "why" | "how" => Self::Wh,
            "that" => Self::That,
            "if" | "because" | "cause" | "cuz" | "although" | "though" | "unless" | "whether" | "while"
            | "whereas" | "so" => Self::Subordinator,
            "today" | "tonight" | "tomorrow" | "yesterday" | "tonite" | "2day" => Self::RelativeDay,
            "very" | "most" | "more" | "pretty" | "really" | "too" | "less" => Self::Degree,
            "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday" => Self::Weekday,
            "last" | "next" => Self::Sequence,
            "everyone" | "everybody" | "everything" | "someone" | "somebody" | "something" | "anyone"
            | "anybody" | "anything" | "nobody" | "nothing" => Self::Indefinite,
            "a" | "an" | "the" | "my" | "your" | "our" | "their" | "its" | "every" | "no" => Self::Article,
            "and" | "&" | "or" => Self::Coordinator,
            "via" | "cc" => Self::Attribution,
            "," => Self::Comma,
            "\"" | "'" => Self::Quote,
            _ => Self::None,
        }
    }
}

/// Returns `true` if the lower-case `word` is a pronoun, alone or in a contraction.
#[rustfmt::skip]
pub fn is_pronoun(word: &str) -> bool {
    matches!(strip_clitic(word),
        "i" | "me" | "my" | "mine" | "myself" | "you" | "your" | "yours" | "yourself" | "yourselves"
        | "he" | "him" | "his" | "himself" | "she" | "her" | "hers" | "herself" | "it" | "its"
        | "itself" | "we" | "us" | "our" | "ours" | "ourselves" | "they" | "them" | "their" | "theirs"
        | "themselves" | "this" | "that" | "these" | "those" | "who" | "whom" | "whose" | "what"
        | "which" | "someone" | "somebody" | "something" | "anyone" | "anybody" | "anything"
        | "everyone" | "everybody" | "everything" | "nobody" | "nothing" | "u" | "ur" | "ya" | "y'all"
        | "im" | "em")
}

/// Returns `true` if the lower-case `word` is a function word, which includes pronouns.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    is_pronoun(word) || word.ends_with("n't") || matches!(strip_clitic(word),
        "a" | "an" | "the" | "some" | "any" | "all" | "both" | "each" | "every" | "either" | "neither"
        | "few" | "many" | "much" | "more" | "most" | "other" | "another" | "such" | "own" | "same"
        | "no" | "not" | "nor" | "and" | "or" | "but" | "&" | "if" | "because" | "as" | "while"
        | "though" | "although" | "unless" | "whether" | "than" | "so" | "about" | "above" | "across"
        | "after" | "against" | "along" | "amid" | "among" | "around" | "at" | "before" | "behind"
        | "below" | "between" | "by" | "despite" | "down" | "during" | "for" | "from" | "in" | "into"
        | "of" | "off" | "on" | "onto" | "out" | "over" | "per" | "since" | "through" | "to"
        | "toward" | "towards" | "under" | "until" | "up" | "upon" | "via" | "with" | "within"
        | "without" | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being" | "have" | "has"
        | "had" | "having" | "do" | "does" | "did" | "doing" | "can" | "cannot" | "could" | "may"
        | "might" | "must" | "shall" | "should" | "will" | "would" | "again" | "also" | "even"
        | "ever" | "here" | "there" | "how" | "when" | "where" | "why" | "just" | "now" | "once"
        | "only" | "still" | "then" | "too" | "very" | "yet" | "rt")
}

fn strip_clitic(word: &str) -> &str {
    match word.bytes().position(|byte| byte == b'\'').map(|offset| word.split_at(offset)) {
        Some((stem, "'s" | "'m" | "'re" | "'ve" | "'ll" | "'d")) => stem,
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contractions_are_classified_by_stem() {
        assert!(is_pronoun("they're") && is_stop_word("there's") && is_stop_word("won't"));
        assert!(!is_pronoun("the") && !is_stop_word("china's"));
    }
}
