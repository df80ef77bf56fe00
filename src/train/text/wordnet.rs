//! Extracts part-of-speech features for words from WordNet.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::vectors::{Matrix, WordVectors};
use crate::datasets::read_text;

const WORD_CLASSES: [&str; 4] = ["noun", "verb", "adj", "adv"];
/// The digits that identify each word class in a sense key. Adjectives have two.
const CLASS_DIGITS: [&str; 4] = ["1", "2", "35", "4"];

/// The regular inflections of each word class, as (lemma suffix, replacement) pairs.
const INFLECTION_RULES: [&[(&str, &str)]; 4] = [
    &[("", "s"), ("s", "ses"), ("x", "xes"), ("h", "hes"), ("y", "ies"), ("man", "men")],
    &[
        ("", "s"),
        ("s", "ses"),
        ("x", "xes"),
        ("h", "hes"),
        ("y", "ies"),
        ("", "ed"),
        ("e", "ed"),
        ("", "ing"),
        ("e", "ing"),
    ],
    &[("", "er"), ("e", "er"), ("", "est"), ("e", "est")],
    &[],
];

/// A form's sense count and tagged frequency per word class, then its proper-noun sense count.
type SenseCounts = [f32; 9];
const PROPER_NOUN_INDEX: usize = 8;

/// Reads the WordNet database in `directory`. Returns a vector of log counts for each word form.
pub fn read_wordnet(directory: &Path) -> Result<WordVectors> {
    let mut lemmas = BTreeMap::<String, SenseCounts>::new();
    for (class, class_name) in WORD_CLASSES.iter().enumerate() {
        for synset in read_text(&directory.join(format!("data.{class_name}")))?.lines() {
            let mut fields = synset.split(' ').skip(3);
            let member_count =
                fields.next().and_then(|member_count| usize::from_str_radix(member_count, 16).ok());
            for member in
                fields.step_by(2).take(member_count.unwrap_or(0)).filter(|word| !word.contains('_'))
            {
                let lemma = member.split('(').next().unwrap_or(member);
                let is_proper_noun = class == 0 && lemma.starts_with(char::is_uppercase);
                let counts = lemmas.entry(lemma.to_lowercase()).or_default();
                counts[if is_proper_noun { PROPER_NOUN_INDEX } else { 2 * class }] += 1.0;
            }
        }
    }
    for sense in read_text(&directory.join("cntlist.rev"))?.lines() {
        if let [lemma, class, .., frequency] = sense.split(['%', ':', ' ']).collect::<Vec<_>>()[..]
            && let Some(counts) = lemmas.get_mut(lemma)
            && let Some(class) = CLASS_DIGITS.iter().position(|digits| digits.contains(class))
        {
            counts[2 * class + 1] += frequency.parse::<f32>()?;
        }
    }
    let mut forms = lemmas.clone();
    for (class, class_name) in WORD_CLASSES.iter().enumerate() {
        let mut add_inflection = |form: String, lemma: &SenseCounts| {
            if lemma[2 * class] > 0.0 {
                let counts = forms.entry(form).or_default();
                (2 * class..2 * class + 2)
                    .for_each(|index| counts[index] = counts[index].max(lemma[index]));
            }
        };
        for (lemma, counts) in lemmas.iter().filter(|(lemma, _)| lemma.len() > 2) {
            for (suffix, replacement) in INFLECTION_RULES[class] {
                if let Some(stem) = lemma.strip_suffix(suffix) {
                    add_inflection(format!("{stem}{replacement}"), counts);
                }
            }
        }
        let exceptions = read_text(&directory.join(format!("{class_name}.exc")))?;
        for (form, lemma) in exceptions.lines().filter_map(|line| line.split_once(' ')) {
            add_inflection(form.to_owned(), lemmas.get(lemma).unwrap_or(&SenseCounts::default()));
        }
    }
    let values = forms.values().flatten().map(|count| count.ln_1p() / 3.0);
    let matrix =
        Matrix::from_iterator(size_of::<SenseCounts>() / size_of::<f32>(), forms.len(), values);
    Ok(WordVectors::new(forms.into_keys().collect(), matrix))
}
