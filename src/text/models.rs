//! The text models, either embedded in the binary or loaded from user-supplied files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::anchors::{AnchorProbabilities, AnchorTable};
use super::language::COMMON_WORDS;
use super::lexicon::{LexiconTable, WordInfo, WordLexicon};
use super::segment::LanguageModel;
use super::speller::{SPELLINGS, Speller, SpellingDictionary};
use super::tagger::Tagger;
use super::word_lookup::WordCache;
use super::{extract, hashtag};

/// Increment this when a code change alters the analysis of any text.
const ANALYSIS_VERSION: u64 = 3;

static ANCHORS: &[u8] = include_bytes!("../../models/anchors.bin");
static LEXICON: &[u8] = include_bytes!("../../models/lexicon.bin");
static TAGGER: &[u8] = include_bytes!("../../models/tagger.bin");

/// An error from loading a user-supplied model.
#[derive(Debug, thiserror::Error)]
pub enum ModelLoadError {
    /// The file could not be read.
    #[error("cannot read {path}: {cause}")]
    Unreadable {
        /// Path of the file.
        path: PathBuf,
        /// The underlying I/O error.
        cause: std::io::Error,
    },
    /// The spelling dictionary has a malformed line.
    #[error("line {line} of {path} is malformed: expected `variant<TAB>standard form`")]
    InvalidDictionary {
        /// Path of the dictionary.
        path: PathBuf,
        /// The 1-based line number.
        line: usize,
    },
    /// The file is not a valid anchor table.
    #[error("{path} is not an anchor table; build one with `tidings train anchors`")]
    InvalidAnchorTable {
        /// Path of the file.
        path: PathBuf,
    },
}

/// All models that text analysis depends on.
pub struct Models {
    pub(super) speller: Speller,
    pub(super) tagger: Tagger,
    pub(super) word_cache: WordCache,
    anchors: AnchorProbabilities,
    language_model: Option<LanguageModel>,
    dictionary_hash: u64,
    hashes: OnceLock<Vec<(&'static str, u64)>>,
}

impl Models {
    /// Returns the models embedded in the binary.
    pub fn embedded() -> Arc<Self> {
        static EMBEDDED: LazyLock<Arc<Models>> = LazyLock::new(|| Arc::new(Models::new()));
        EMBEDDED.clone()
    }

    /// Returns the embedded models, overridden by each of `dictionary_path`, `anchors_path` and
    /// `language_model` that is given.
    pub fn load_with_overrides(
        dictionary_path: Option<&Path>,
        anchors_path: Option<&Path>,
        language_model: Option<LanguageModel>,
    ) -> Result<Arc<Self>, ModelLoadError> {
        if dictionary_path.is_none() && anchors_path.is_none() && language_model.is_none() {
            return Ok(Self::embedded());
        }
        let read_file = |path: &Path| {
            std::fs::read(path)
                .map_err(|cause| ModelLoadError::Unreadable { path: path.into(), cause })
        };
        let mut models = Self { language_model, ..Self::new() };
        if let Some(path) = dictionary_path {
            let bytes = read_file(path)?;
            models.speller.dictionary = SpellingDictionary::parse_tsv(
                &encoding_rs::UTF_8.decode(&bytes).0,
            )
            .map_err(|line| ModelLoadError::InvalidDictionary { path: path.into(), line })?;
            models.dictionary_hash = xxh3_64(&bytes);
        }
        if let Some(path) = anchors_path {
            let table = AnchorTable::from_bytes(read_file(path)?);
            models.anchors = AnchorProbabilities(
                table.ok_or_else(|| ModelLoadError::InvalidAnchorTable { path: path.into() })?,
            );
        }
        Ok(Arc::new(models))
    }

    fn new() -> Self {
        const EXPECT_MESSAGE: &str = "the embedded models are well formed";
        let tagger = Tagger::from_bytes(TAGGER).expect(EXPECT_MESSAGE);
        Self {
            speller: Speller::new(WordLexicon(
                LexiconTable::from_bytes(LEXICON).expect(EXPECT_MESSAGE),
            )),
            word_cache: WordCache::new(tagger.vectors.len()),
            tagger,
            anchors: AnchorProbabilities(AnchorTable::from_bytes(ANCHORS).expect(EXPECT_MESSAGE)),
            language_model: None,
            dictionary_hash: xxh3_64(SPELLINGS.as_bytes()),
            hashes: OnceLock::new(),
        }
    }

    /// Returns the name and content hash of each model.
    pub fn list_hashes(&self) -> Vec<(&'static str, u64)> {
        let hashes = self.hashes.get_or_init(|| {
            let mut hashes = vec![
                ("anchors", xxh3_64(self.anchors.0.as_bytes())),
                ("common-words", xxh3_64(COMMON_WORDS.as_bytes())),
                ("dictionary", self.dictionary_hash),
                ("lexicon", xxh3_64(LEXICON)),
                ("ngrams", LanguageModel::embedded().compute_hash()),
                ("tagger", xxh3_64(TAGGER)),
            ];
            hashes.extend(extract::compute_model_hashes());
            hashes.extend(
                self.language_model
                    .iter()
                    .map(|custom_model| ("language-model", custom_model.compute_hash())),
            );
            hashes
        });
        hashes.clone()
    }

    /// Returns a hash that changes whenever a model or `ANALYSIS_VERSION` changes.
    pub fn compute_version(&self) -> u64 {
        let mix_hash =
            |version, (_, hash): (_, u64)| xxh3_64_with_seed(&hash.to_le_bytes(), version);
        self.list_hashes().into_iter().fold(ANALYSIS_VERSION, mix_hash)
    }

    /// Returns Q, the probability that `phrase` is link text where it occurs in Wikipedia. An
    /// unknown phrase backs off to its subphrases.
    pub fn estimate_anchor_probability(&self, phrase: &str) -> f32 {
        self.anchors.estimate_probability(phrase)
    }

    /// Returns Q for `key` without back-off. `key` is lower-case, with no accents or punctuation.
    pub fn get_exact_anchor_probability(&self, key: &str) -> Option<f32> {
        self.anchors.get_exact_probability(key)
    }

    /// Returns the language model that `fred-filt` uses to score tweets.
    pub fn language_model(&self) -> &LanguageModel {
        self.language_model.as_ref().unwrap_or_else(|| LanguageModel::embedded())
    }

    /// Returns the cluster, frequency and casing statistics of a [folded](super::fold_text) `word`.
    pub fn get_word_info(&self, word: &str) -> Option<WordInfo> {
        self.speller.lexicon.get(word)
    }

    /// Splits a hashtag or mention into lower-case words. The leading `#` or `@` is optional.
    pub fn split_hashtag(&self, tag: &str) -> Vec<String> {
        hashtag::split_into_words(tag, &self.speller.lexicon)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::testing::parse_tagged_words;

    fn create_temp_file(contents: &str) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        file
    }

    #[test]
    fn custom_dictionary_changes_version_and_preserves_names() {
        let models = Models::load_with_overrides(
            Some(create_temp_file("quak\tquake\r\nobama\tsoap\nzorp\tsoap\n").path()),
            None,
            None,
        )
        .unwrap();
        let ((text, analysis), mut phrase) =
            (parse_tagged_words("quak/N obama/N Zorp/^"), String::new());
        models.write_phrase(&text, &analysis, 0..3, &mut phrase);
        assert_eq!(phrase, "quake obama zorp");
        assert_ne!(models.compute_version(), Models::embedded().compute_version());
    }

    #[test]
    fn load_error_reports_path_and_cause() {
        let invalid_file = create_temp_file("u\tyou\nno tab here\n");
        let get_load_error = |dictionary, anchors| {
            Models::load_with_overrides(dictionary, anchors, None).err().unwrap().to_string()
        };
        assert!(get_load_error(Some(invalid_file.path()), None).starts_with("line 2 of"));
        assert!(get_load_error(None, Some(invalid_file.path())).contains("is not an anchor table"));
        assert!(
            get_load_error(None, Some(Path::new("absent.bin")))
                .starts_with("cannot read absent.bin")
        );
    }

    #[test]
    fn embedded_models_distinguish_names_from_common_words() {
        let models = Models::embedded();
        assert!(
            models.estimate_anchor_probability("barack obama")
                > 10.0 * models.estimate_anchor_probability("very good")
        );
        assert!(models.get_word_info("london").unwrap().capitalized_ratio > 0.9);
        assert!(models.get_word_info("window").unwrap().capitalized_ratio < 0.3);
    }
}
