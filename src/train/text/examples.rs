//! Encodes text as numeric training examples for the network.

use std::collections::HashMap;

use super::vectors::WordVectors;
use crate::datasets::{CaseTransform, labelled::TaggedSentence};
use crate::text::hash_table::hash_key;
use crate::text::speller::Speller;
use crate::text::tagger::features::{
    TokenCase, UNKNOWN_WORD_FEATURE, compute_case_rows, compute_word_key, hash_spelling_features,
};
use crate::text::{Tag, fold_text, join_words};

/// One line of tokens.
#[derive(Clone, Default)]
pub struct TaggerExample {
    /// Indices into [`WordTable::entries`].
    pub words: Vec<u32>,
    pub case_rows: Vec<[u16; 2]>,
    /// Empty until the line is tagged.
    pub tags: Vec<Tag>,
    /// Whether the tags were converted from a corpus whose conventions differ from ARK's.
    pub is_converted: bool,
}

impl TaggerExample {
    /// Returns a copy of the example, with the token order reversed if `is_reversed` is `true`.
    pub fn with_direction(&self, is_reversed: bool) -> Self {
        let mut example = self.clone();
        if is_reversed {
            example.words.reverse();
            example.case_rows.reverse();
            example.tags.reverse();
        }
        example
    }

    /// Yields the one-hot encoding of each token's tag, concatenated in token order.
    pub fn encode_one_hot_tags(&self) -> impl Iterator<Item = f32> {
        self.tags.iter().flat_map(|&tag| Tag::ALL.map(|other| f32::from(other == tag)))
    }
}

/// A tagged line in its original case, followed by one variant for each `CaseTransform`.
pub type CaseVariants = [TaggerExample; 4];

/// One distinct word.
pub struct WordTableEntry {
    pub text: String,
    /// Indices into [`WordTable::features`].
    pub spelling_features: [u32; 9],
    /// The index of the word's identity feature, if the word occurs in tagged text.
    pub identity_feature: Option<u32>,
    pub tagged_count: u32,
    /// The concatenated vectors from all sources. Empty if no source contains the word.
    pub dense_features: Vec<f32>,
}

/// Interns the words and sparse features of the training data.
pub struct WordTable<'a> {
    pub entries: Vec<WordTableEntry>,
    /// The hash of each feature. Index 0 is the unknown-word feature.
    pub features: Vec<u64>,
    sources: &'a [WordVectors],
    speller: &'a Speller,
    word_ids: HashMap<String, u32>,
    feature_ids: HashMap<u64, u32>,
}

impl<'a> WordTable<'a> {
    pub fn new(sources: &'a [WordVectors], speller: &'a Speller) -> Self {
        let (word_ids, feature_ids) = Default::default();
        Self {
            entries: Vec::new(),
            features: vec![UNKNOWN_WORD_FEATURE],
            sources,
            speller,
            word_ids,
            feature_ids,
        }
    }

    /// Returns the length of a word's dense feature vector.
    pub fn count_dense_features(&self) -> usize {
        self.sources.iter().map(|source| source.matrix.nrows()).sum()
    }

    /// Returns the index of the word `text`, inserting it if it is new.
    pub fn intern_word(&mut self, text: &str) -> u32 {
        if let Some(&id) = self.word_ids.get(text) {
            return id;
        }
        // A spelling variant uses the vectors of its standard form, which has far more data.
        let standard_form = self.speller.find_standard_form(text, text.len() == 1);
        let is_known =
            |form: &&str| self.sources.iter().any(|source| source.get_vector(form).is_some());
        let mut dense_features = Vec::new();
        if let Some(form) = standard_form.as_deref().into_iter().chain([text]).find(is_known) {
            for source in self.sources {
                let end = dense_features.len() + source.matrix.nrows();
                dense_features.extend(source.get_vector(form).iter().flatten());
                dense_features.resize(end, 0.0);
            }
        }
        let spelling = hash_spelling_features(text).map(|feature| self.intern_feature(feature));
        let id = self.entries.len() as u32;
        self.entries.push(WordTableEntry {
            text: text.into(),
            spelling_features: spelling,
            identity_feature: None,
            tagged_count: 0,
            dense_features,
        });
        self.word_ids.insert(text.into(), id);
        id
    }

    fn intern_feature(&mut self, hash: u64) -> u32 {
        *self.feature_ids.entry(hash).or_insert_with(|| {
            self.features.push(hash);
            self.features.len() as u32 - 1
        })
    }

    pub fn encode_example(&mut self, words: &[String]) -> TaggerExample {
        let (mut example, mut tokens) = (TaggerExample::default(), Vec::new());
        let text = join_words(words, &mut tokens);
        let cases: Vec<TokenCase> = tokens
            .iter()
            .map(|token| TokenCase::from_token(token.text(&text), token.kind))
            .collect();
        compute_case_rows(&tokens, &cases, &mut example.case_rows);
        for token in tokens {
            let mut folded = String::new();
            fold_text(token.text(&text), &mut folded);
            example.words.push(self.intern_word(&compute_word_key(&folded, token.kind)));
        }
        example
    }

    /// Encodes the case variants of `sentence`, and assigns an identity feature to each word.
    pub fn encode_tagged_sentence(
        &mut self,
        sentence: &TaggedSentence,
        is_converted: bool,
    ) -> CaseVariants {
        let example = self.encode_example(&sentence.words);
        for &id in &example.words {
            let identity = self.intern_feature(hash_key(&self.entries[id as usize].text));
            let word = &mut self.entries[id as usize];
            word.identity_feature = Some(identity);
            word.tagged_count += 1;
        }
        let [lower, upper, title] = CaseTransform::ALL
            .map(|transform| self.encode_example(&transform.recase_words(&sentence.words)));
        [example, lower, upper, title].map(|example| TaggerExample {
            tags: sentence.tags.clone(),
            is_converted,
            ..example
        })
    }
}
