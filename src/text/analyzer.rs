//! Runs the analysis pipeline on one text.

use std::sync::Arc;

use super::roles::WordRole;
use super::tagger::WordProfile;
use super::tagger::features::{TokenCase, compute_case_rows, compute_word_key};
use super::word_lookup::{TokenLookupCache, TokenLookups};
use super::{
    Analysis, Models, Tag, Token, TokenKind, chunker, fold_text, frames, join_words, language,
    tokenize,
};
use crate::model::LanguageLabel;

/// The shared models plus per-thread buffers. It is cheap to create, and results do not depend on
/// previously analyzed texts.
pub struct Analyzer {
    models: Arc<Models>,
    tokens: Vec<Token>,
    lookup_cache: TokenLookupCache,
    scratch: AnnotationBuffers,
}

#[derive(Default)]
struct AnnotationBuffers {
    folded: String,
    unknown_word_profiles: Vec<WordProfile>,
    case_rows: Vec<[u16; 2]>,
    roles: Vec<WordRole>,
}

impl Analyzer {
    /// Creates an analyzer that uses `models`.
    pub fn new(models: Arc<Models>) -> Self {
        Self {
            models,
            tokens: Vec::new(),
            lookup_cache: TokenLookupCache::default(),
            scratch: AnnotationBuffers::default(),
        }
    }

    /// Returns the models that this analyzer uses.
    pub fn models(&self) -> &Arc<Models> {
        &self.models
    }

    /// Replaces `output` with the analysis of `text`, which is assumed to be English.
    pub fn analyze_text(&mut self, text: &str, output: &mut Analysis) {
        self.analyze_english(text, LanguageLabel::Detected { english: true }, output);
    }

    /// Analyzes pre-tokenized `words`, one token per word, into `output`. Returns the text that the
    /// token offsets refer to: `words` joined by spaces.
    pub fn analyze_words<S: AsRef<str>>(&mut self, words: &[S], output: &mut Analysis) -> String {
        let text = join_words(words, &mut output.tokens);
        let words = self.models.look_up_tokens(&text, &mut output.tokens, &mut self.lookup_cache);
        self.scratch.annotate_tokens(&self.models, &text, &words, output);
        text
    }

    /// Analyzes `text` into `output` and returns `true` if it [is English](Self::is_english).
    /// Otherwise clears `output` and returns `false`.
    pub fn analyze_english(
        &mut self,
        text: &str,
        label: LanguageLabel,
        output: &mut Analysis,
    ) -> bool {
        if label != (LanguageLabel::Detected { english: false }) {
            tokenize(text, &mut output.tokens);
            let words =
                self.models.look_up_tokens(text, &mut output.tokens, &mut self.lookup_cache);
            if language::is_english(text, &output.tokens, &words, label) {
                self.scratch.annotate_tokens(&self.models, text, &words, output);
                return true;
            }
        }
        output.tokens.clear();
        output.frames.clear();
        false
    }

    /// Returns `true` if `text` is English or too short to classify.
    pub fn is_english(&mut self, text: &str, label: LanguageLabel) -> bool {
        tokenize(text, &mut self.tokens);
        let words = self.models.look_up_tokens(text, &mut self.tokens, &mut self.lookup_cache);
        language::is_english(text, &self.tokens, &words, label)
    }

    /// Returns the ISO 639-1 code of the language of `text`, or "und" if it is undetermined.
    pub fn detect_language(&mut self, text: &str) -> &'static str {
        tokenize(text, &mut self.tokens);
        let words = self.models.look_up_tokens(text, &mut self.tokens, &mut self.lookup_cache);
        language::identify_language(text, &self.tokens, &words)
    }
}

impl AnnotationBuffers {
    /// Adds tags, chunks and frames to the tokens of `output`.
    fn annotate_tokens(
        &mut self,
        models: &Models,
        text: &str,
        words: &TokenLookups,
        output: &mut Analysis,
    ) {
        self.unknown_word_profiles.clear();
        for (token, _) in output
            .tokens
            .iter()
            .zip(&words.known_words)
            .filter(|(_, known_word)| known_word.is_none())
        {
            self.folded.clear();
            fold_text(token.text(text), &mut self.folded);
            self.unknown_word_profiles
                .push(models.tagger.estimate_profile(&compute_word_key(&self.folded, token.kind)));
        }
        let mut unknown_word_profiles = self.unknown_word_profiles.iter();
        let mut profiles = Vec::with_capacity(words.known_words.len());
        profiles.extend(words.known_words.iter().filter_map(|known_word| {
            known_word.map(|word| &word.profile).or_else(|| unknown_word_profiles.next())
        }));

        let mut start = 0;
        let is_same_line = |previous: &Token, next: &Token| {
            !next.starts_sentence
                || !text[previous.end as usize..next.start as usize].contains('\n')
        };
        for line in output.tokens.chunk_by_mut(is_same_line) {
            let range = start..start + line.len();
            start = range.end;
            compute_case_rows(line, &words.cases[range.clone()], &mut self.case_rows);
            models.tagger.tag_line(line, &profiles[range], &self.case_rows);
        }
        for truncated_token in output
            .tokens
            .iter_mut()
            .rev()
            .take(3)
            .filter(|token| token.kind == TokenKind::Truncated)
        {
            truncated_token.tag = Tag::Other;
        }

        self.roles.clear();
        self.roles.extend(
            words
                .known_words
                .iter()
                .map(|known_word| known_word.map_or(WordRole::None, |word| word.role)),
        );
        self.retag_acronyms(models, text, &words.cases, &mut output.tokens);
        chunker::label_chunks(&mut output.tokens, &self.roles);
        frames::find_frames(&output.tokens, &self.roles, &mut output.frames);
    }

    /// Retags pronouns that are also acronyms, such as "WHO", as proper nouns if the next word is
    /// not upper-case. The tagged corpora contain almost no examples, so this uses lexicon
    /// statistics.
    fn retag_acronyms(
        &mut self,
        models: &Models,
        text: &str,
        cases: &[TokenCase],
        tokens: &mut [Token],
    ) {
        const MIN_ACRONYM_UPPER_CASE_RATIO: f32 = 0.01;
        for (index, (token, cases)) in tokens.iter_mut().zip(cases.windows(2)).enumerate() {
            if token.tag == Tag::Pronoun
                && matches!(cases, [TokenCase::Upper, TokenCase::Lower | TokenCase::Capitalized])
                && let Some(info) = models.get_word_info(&token.text(text).to_lowercase())
                && info.upper_case_ratio > MIN_ACRONYM_UPPER_CASE_RATIO
            {
                (token.tag, self.roles[index]) = (Tag::ProperNoun, WordRole::None);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::{create_seeded_config, generate_edge_case_text};

    fn analyze_text(text: &str) -> Analysis {
        let mut analysis = Analysis::default();
        Analyzer::new(Models::embedded()).analyze_text(text, &mut analysis);
        analysis
    }

    fn format_frames(text: &str) -> Vec<String> {
        let analysis = analyze_text(text);
        let frames = analysis
            .frames
            .iter()
            .map(|span| Models::embedded().build_frame(text, &analysis, span));
        frames
            .map(|frame| {
                [frame.subject.unwrap_or_default(), frame.verb, frame.object.unwrap_or_default()]
                    .join("|")
            })
            .collect()
    }

    #[test]
    fn headline_frames_are_case_insensitive() {
        let title = "Storm Destroys Hundreds Of Homes";
        for text in [title.to_owned(), title.to_lowercase(), title.to_uppercase()] {
            assert_eq!(format_frames(&text), ["storm|destroys hundreds of|homes"]);
        }
    }

    #[test]
    fn acronym_is_not_tagged_as_pronoun() {
        assert_eq!(format_frames("WHO declares a pandemic"), ["who|declares|a pandemic"]);
        assert_eq!(format_frames("Who declares a pandemic?"), ["|declares|a pandemic"]);
    }

    #[test]
    fn truncated_word_is_excluded_and_complete_word_is_retained() {
        assert_eq!(format_frames("RT @x: The senate approved the budg…"), ["the senate|approved|"]);
        assert_eq!(
            format_frames("The senate approved the budget… https://t.co/x"),
            ["the senate|approved|the budget"]
        );
    }

    #[test]
    fn long_sentence_yields_all_frames() {
        assert_eq!(analyze_text(&"she sold the boat and ".repeat(5000)).frames.len(), 5000);
    }

    proptest! {
        #![proptest_config(create_seeded_config())]
        #[test]
        fn frames_are_valid_and_independent_of_previous_texts(
            previous_text in generate_edge_case_text(),
            text in generate_edge_case_text(),
        ) {
            let (models, mut analysis) = (Models::embedded(), Analysis::default());
            let mut analyzer = Analyzer::new(models.clone());
            analyzer.detect_language(&previous_text);
            analyzer.analyze_text(&previous_text, &mut analysis);
            analyzer.analyze_text(&text, &mut analysis);
            prop_assert_eq!(&analysis, &analyze_text(&text));
            for frame in analysis.frames.iter().map(|span| models.build_frame(&text, &analysis, span)) {
                prop_assert!(!frame.verb.is_empty() && frame.subject.or(frame.object).is_some());
            }
        }
    }
}
