//! Builds the lexicon, the tagger and the anchor table. `docs/text.md` gives the method and the
//! commands.

pub mod anchors;
mod entity_tags;
mod examples;
mod export;
mod lexicon;
mod network;
mod student;
mod teachers;
mod vectors;
mod wordnet;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use self::entity_tags::EntityMaskedTweet;
use self::examples::WordTable;
use self::lexicon::CorpusVocabulary;
use self::network::TAG_COUNT;
use self::student::DistillationExample;
use self::teachers::{TeacherEnsemble, select_best_tag};
use crate::datasets::corpus::{TextSource, read_corpus};
use crate::datasets::labelled::read_ark_corpus;
use crate::datasets::treebank::read_treebank;
use crate::text::lexicon::WordLexicon;
use crate::text::speller::Speller;

const TEACHER_COUNT: u64 = 4;

/// The training data for the tagger and the lexicon.
pub struct TaggerTrainingSources {
    /// Files of the ARK corpus.
    pub tweets: Vec<PathBuf>,
    /// An English treebank in CoNLL-U format, with Penn tags.
    pub treebank: PathBuf,
    /// Files of tweets with entity annotations.
    pub entities: Vec<PathBuf>,
    /// The WordNet database directory.
    pub wordnet: PathBuf,
    /// Sources of unlabelled text.
    pub text: Vec<TextSource>,
}

/// The contents of the two model files.
pub struct TextModelFiles {
    /// The contents of `lexicon.bin`.
    pub lexicon: Vec<u8>,
    /// The contents of `tagger.bin`.
    pub tagger: Vec<u8>,
}

/// Trains the lexicon and the tagger. The output is deterministic for the same `sources`.
pub fn train_tagger(sources: &TaggerTrainingSources) -> Result<TextModelFiles> {
    let mut tweets = Vec::new();
    for path in &sources.tweets {
        tweets.extend(read_ark_corpus(path)?);
    }
    let treebank = read_treebank(&sources.treebank)?;
    ensure!(
        !tweets.is_empty() && !treebank.is_empty(),
        "`tweets` or `treebank` contains no tagged sentences"
    );
    let entity_tweets = sources
        .entities
        .iter()
        .map(|path| EntityMaskedTweet::read_tweets(path))
        .collect::<Result<Vec<_>>>()?;
    let wordnet = wordnet::read_wordnet(&sources.wordnet)?;
    let corpus = read_corpus(&sources.text)?;

    let vocabulary = CorpusVocabulary::from_texts(corpus.iter().flatten().map(String::as_str))?;
    let speller = Speller::new(WordLexicon(vocabulary.build_lexicon_table()));
    let dense_sources = [vocabulary.build_statistics_vectors(), vocabulary.vectors, wordnet];
    let mut word_table = WordTable::new(&dense_sources, &speller);
    for word in &dense_sources[0].words {
        word_table.intern_word(word);
    }

    let rng = &mut fastrand::Rng::with_seed(1);
    let tweets: Vec<_> =
        tweets.iter().map(|tweet| word_table.encode_tagged_sentence(tweet, false)).collect();
    let mut converted: Vec<_> =
        treebank.iter().map(|sentence| word_table.encode_tagged_sentence(sentence, true)).collect();
    let distillation_examples =
        DistillationExample::sample_from_corpus(&corpus, &mut word_table, rng);
    let entity_tweets: Vec<_> = entity_tweets
        .into_iter()
        .flatten()
        .map(|tweet| (word_table.encode_example(&tweet.words), tweet))
        .collect();
    let first_teacher = TeacherEnsemble::train_ensemble(1, &word_table, &tweets, &converted);
    for (example, tweet) in entity_tweets {
        let probabilities = first_teacher.predict_probabilities(&[example]);
        let tagged = tweet
            .into_tagged_sentence(probabilities.as_slice().chunks(TAG_COUNT).map(select_best_tag));
        converted.push(word_table.encode_tagged_sentence(&tagged, true));
    }
    let teachers = TeacherEnsemble::train_ensemble(TEACHER_COUNT, &word_table, &tweets, &converted);
    let (student, tag_counts) =
        student::train_student(&word_table, &teachers, &distillation_examples, &tweets, rng);
    Ok(TextModelFiles {
        lexicon: speller.lexicon.0.as_bytes().to_vec(),
        tagger: export::serialize_tagger(&student, &word_table, &tag_counts),
    })
}
