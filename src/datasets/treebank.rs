//! Converts Penn Treebank tokens and tags to the conventions of the ARK tweet corpus.

use std::path::Path;

use anyhow::{Result, bail};

use super::{
    labelled::{TaggedSentence, split_sentences},
    read_text,
};
use crate::text::Tag;

/// Reads a Universal Dependencies treebank that has Penn tags in its fifth column.
pub fn read_treebank(path: &Path) -> Result<Vec<TaggedSentence>> {
    let convert_sentence = |lines: &Vec<&str>| {
        let mut sentence = TaggedSentence::default();
        let (mut is_adjacent_to_previous, mut remaining_multiword_parts, mut after_hyphen) =
            (false, 0, false);
        for line in lines.iter().filter(|line| !line.starts_with('#')) {
            let [id, word, _, universal_tag, penn_tag, .., misc_field] =
                line.split('\t').collect::<Vec<_>>()[..]
            else {
                bail!("{} has a line that is not CoNLL-U: {line}", path.display());
            };
            if let Some((first, last)) = id.split_once('-') {
                remaining_multiword_parts =
                    last.parse::<usize>()?.saturating_sub(first.parse()?) + 1;
            } else if !id.contains('.') {
                // Penn tags "this" as a determiner even when it is used as a pronoun.
                let is_standalone = universal_tag == "PRON" && penn_tag.ends_with("DT");
                let tag =
                    if is_standalone { Tag::Pronoun } else { convert_penn_tag(word, penn_tag) };
                let is_clitic = is_adjacent_to_previous && remaining_multiword_parts == 1;
                let is_hyphen =
                    penn_tag == "HYPH" && word == "-" && misc_field.contains("SpaceAfter=No");
                let is_amount =
                    sentence.words.last().is_some_and(|last| last == "$") || word == "%";
                if is_clitic {
                    append_to_last_word(&mut sentence, word, |host| combine_clitic_tags(host, tag));
                } else if is_adjacent_to_previous && (is_hyphen || is_amount) {
                    append_to_last_word(&mut sentence, word, |host| {
                        if is_amount { Tag::Numeral } else { host }
                    });
                } else if after_hyphen {
                    append_to_last_word(&mut sentence, word, |host| {
                        combine_compound_tags(host, tag)
                    });
                } else {
                    sentence.words.push(word.to_owned());
                    sentence.tags.push(tag);
                }
                after_hyphen = is_adjacent_to_previous && is_hyphen;
                remaining_multiword_parts = remaining_multiword_parts.saturating_sub(1);
                is_adjacent_to_previous =
                    remaining_multiword_parts > 0 || misc_field.contains("SpaceAfter=No");
            }
        }
        Ok(sentence)
    };
    split_sentences(&read_text(path)?).iter().map(convert_sentence).collect()
}

fn append_to_last_word(sentence: &mut TaggedSentence, suffix: &str, retag: impl Fn(Tag) -> Tag) {
    if let (Some(word), Some(tag)) = (sentence.words.last_mut(), sentence.tags.last_mut()) {
        word.push_str(suffix);
        *tag = retag(*tag);
    }
}

fn combine_clitic_tags(host: Tag, clitic: Tag) -> Tag {
    use Tag::*;
    match (host, clitic) {
        (ProperNoun, PossessiveNoun) => PossessiveProperNoun,
        (Noun, PossessiveNoun) => PossessiveNoun,
        (ProperNoun, Verb) => ProperNounVerb,
        (Existential, Verb) => ExistentialVerb,
        (Noun | Pronoun | Determiner | Adverb, Verb) | (Verb, Pronoun) => NominalVerb,
        _ => host,
    }
}

/// Returns the tag of a hyphenated word whose parts have the tags `first` and `last`.
fn combine_compound_tags(first: Tag, last: Tag) -> Tag {
    use Tag::*;
    match (first, last) {
        (Noun | ProperNoun, Noun | ProperNoun) | (Numeral, Numeral) => last,
        (ProperNoun, Numeral) => ProperNoun,
        (Verb | Noun, Particle | Preposition) => Noun,
        _ => Adjective,
    }
}

/// Returns the ARK tag for `word`, given its Penn Treebank tag `penn_tag`.
#[rustfmt::skip]
pub fn convert_penn_tag(word: &str, penn_tag: &str) -> Tag {
    use Tag::*;
    match (penn_tag, word.to_lowercase().as_str()) {
        ("UH", "please" | "pls" | "plz") => Verb,
        ("NN", "one") => Numeral,
        ("NN" | "NNS", _) => Noun,
        ("NNP" | "NNPS", _) => ProperNoun,
        ("PRP" | "WP", _) => Pronoun,
        ("JJ" | "JJR" | "JJS" | "AFX", _) => Adjective,
        ("RB" | "RBR" | "RBS" | "WRB", _) => Adverb,
        ("DT" | "WDT" | "PRP$" | "WP$", _) => Determiner,
        ("IN" | "TO", _) => Preposition,
        ("CC", _) => Conjunction,
        ("RP", _) => Particle,
        ("EX" | "PDT", _) => Existential,
        ("UH", _) => Interjection,
        ("CD" | "LS" | "$", _) => Numeral,
        ("POS", _) => PossessiveNoun,
        ("ADD", _) => Link,
        ("FW" | "GW" | "SYM" | "XX", _) => Other,
        ("NFP", symbol) if symbol.starts_with([':', ';', '=']) => Emoticon,
        _ if penn_tag == "MD" || penn_tag.starts_with("VB") => Verb,
        _ => Punctuation,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clitics_and_hyphens_are_joined() {
        let rows = [
            ("1-2", "It's", "_", "_"),
            ("1", "It", "PRP", "_"),
            ("2", "'s", "VBZ", "_"),
            ("3-4", "Ann's", "_", "_"),
            ("3", "Ann", "NNP", "_"),
            ("4", "'s", "POS", "_"),
            ("5", "well", "RB", "SpaceAfter=No"),
            ("6", "-", "HYPH", "SpaceAfter=No"),
            ("7", "fed", "VBN", "_"),
            ("8", "$", "$", "SpaceAfter=No"),
            ("9", "5", "CD", "_"),
            ("10", "cat", "NN", "SpaceAfter=No"),
            ("11", ".", ".", "_"),
        ];
        let rows = rows.map(|(id, word, penn_tag, misc_field)| {
            format!("{id}\t{word}\t_\t_\t{penn_tag}\t_\t_\t_\t_\t{misc_field}\n")
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rows.concat()).unwrap();
        let sentence = &read_treebank(file.path()).unwrap()[0];
        assert_eq!(sentence.words.join(" "), "It's Ann's well-fed $5 cat .");
        assert_eq!(sentence.tags.iter().map(|tag| tag.symbol()).collect::<String>(), "LZA$N,");
    }
}
