//! The `train` and `eval` commands for `text`.

use std::path::PathBuf;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish};
use jiff::tz::TimeZone;

use crate::{
    cli::output::print_lines,
    datasets::{corpus::TextSource, read_tweets},
    eval, intake,
    train::{
        text::{TaggerTrainingSources, anchors, train_tagger},
        write_model,
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum TextTrainCommand {
    /// Build the lexicon and the part-of-speech tagger
    Tagger {
        /// Tweets with ARK's tags
        #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
        tweets: Vec<PathBuf>,
        /// An English treebank in CoNLL-U, with Penn tags
        #[arg(long, value_name = "FILE")]
        treebank: PathBuf,
        /// Tweets in CoNLL with their entities marked
        #[arg(long, num_args = 1.., value_name = "FILE")]
        entities: Vec<PathBuf>,
        /// The directory of WordNet's database
        #[arg(long, value_name = "FOLDER")]
        wordnet: PathBuf,
        /// Untagged text: `.jsonl` with `text` and a date, or CoNLL; `@DATE` keeps what is before that day
        #[arg(long, required = true, num_args = 1.., value_name = "FILE[@DATE]")]
        text: Vec<TextSource>,
        /// The output directory
        #[arg(long, default_value = "models")]
        out: PathBuf,
    },
    /// Build a table of anchor probabilities from Wikipedia
    Anchors {
        /// A pages-articles XML dump, compressed or not; it is read twice
        input: PathBuf,
        /// The input is not a dump, but rows of phrase, articles with the link, articles with the text
        #[arg(long)]
        counts: bool,
        /// The file to write
        #[arg(long, default_value = "anchors.bin", value_name = "FILE")]
        out: PathBuf,
    },
}

impl TextTrainCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        match self {
            Self::Tagger { tweets, treebank, entities, wordnet, text, out: output_directory } => {
                let model_files = train_tagger(&TaggerTrainingSources {
                    tweets,
                    treebank,
                    entities,
                    wordnet,
                    text,
                })?;
                write_model(&output_directory.join("lexicon.bin"), &model_files.lexicon)?;
                write_model(&output_directory.join("tagger.bin"), &model_files.tagger)
            }
            Self::Anchors { input, counts: is_counts_file, out: output_path } => {
                let open_input = || {
                    let file = std::fs::File::open(&input)?;
                    let progress = ProgressBar::new(file.metadata()?.len())
                        .with_finish(ProgressFinish::AndClear);
                    Ok(intake::decompress(progress.wrap_read(file))?)
                };
                let table = if is_counts_file {
                    open_input().and_then(anchors::build_table_from_counts)
                } else {
                    anchors::build_table_from_dump(open_input)
                };
                write_model(
                    &output_path,
                    &table.with_context(|| format!("cannot read {}", input.display()))?,
                )
            }
        }
    }
}

#[derive(Debug, clap::Subcommand)]
pub enum TextEvalCommand {
    /// Score part-of-speech tags on a file of the ARK corpus
    Tags { file: PathBuf },
    /// Score noun phrases on tweets with a word and a chunk label on each line
    Chunks { file: PathBuf },
    /// Score English detection on the UMass corpus
    English { file: PathBuf },
    /// Score normalisation on a W-NUT 2015 file
    Spelling {
        file: PathBuf,
        /// Another dictionary to score beside the embedded one
        #[arg(long, value_name = "FILE")]
        dictionary: Option<PathBuf>,
    },
    /// Compare the frame rules with a file of ReVerb's output
    Frames { file: PathBuf },
    /// Time the analysis from text to frames, on one thread
    TextSpeed {
        /// Files of tweets
        #[arg(required = true)]
        tweets: Vec<PathBuf>,
    },
}

impl TextEvalCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        let lines = match self {
            Self::Tags { file } => eval::text::evaluate_tags(&file),
            Self::Chunks { file } => eval::text::evaluate_chunks(&file),
            Self::English { file } => eval::text::evaluate_english_detection(&file),
            Self::Spelling { file, dictionary } => {
                eval::text::evaluate_spelling(&file, dictionary.as_deref())
            }
            Self::Frames { file } => eval::text::evaluate_frames(&file),
            Self::TextSpeed { tweets } => {
                eval::text::measure_throughput(&read_tweets(&tweets, &TimeZone::UTC)?)
            }
        };
        print_lines(&lines?)
    }
}
