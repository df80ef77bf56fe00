//! The `train` and `eval` commands for `news`.

use std::{collections::HashSet, path::PathBuf};

use anyhow::Result;

use crate::{
    cli::output::print_lines,
    datasets::{
        annotated::{self, EventTypeMap},
        corpus::{TextSource, read_corpus},
        pairs::LinkingDataset,
        read_text,
    },
    eval::news as eval,
    model::Article,
    train::{news as train, write_model},
};

#[derive(Debug, clap::Subcommand)]
pub enum NewsTrainCommand {
    /// Train the named entity tagger
    Entities {
        /// Sections of the Broad Twitter Corpus
        #[arg(long, required = true, num_args = 1..)]
        btc: Vec<PathBuf>,
        /// Files of W-NUT 2017
        #[arg(long, num_args = 1..)]
        wnut: Vec<PathBuf>,
        /// Test files whose tweets are left out
        #[arg(long, num_args = 1..)]
        exclude: Vec<PathBuf>,
        #[arg(long, default_value = "models/entities.bin")]
        output: PathBuf,
    },
    /// Train the event phrase classifier
    EventPhrases {
        /// The documents of ECB+, as JSON Lines
        ecb: PathBuf,
        #[arg(long, default_value = "models/event-phrases.bin")]
        output: PathBuf,
    },
    /// Train the joint extractor of triggers and arguments
    NewsEvents {
        /// Files of WikiEvents
        #[arg(long, required = true, num_args = 1..)]
        wikievents: Vec<PathBuf>,
        /// Files of GENEVA
        #[arg(long, num_args = 1..)]
        geneva: Vec<PathBuf>,
        /// Tab-separated rows of dataset name, event type and ACE subtype
        #[arg(long)]
        type_map: PathBuf,
        /// Model-labelled sentences
        #[arg(long, default_value = "models/news-sentences.txt")]
        sentences: PathBuf,
        #[arg(long, default_value = "models/news-events.bin")]
        output: PathBuf,
    },
    /// Count how rare each term is in general, for linking
    Rarities {
        /// JSON Lines with a `text`; PATH@DATE uses only what is dated before that day
        #[arg(required = true)]
        texts: Vec<TextSource>,
        #[arg(long, default_value = "models/news-rarities.bin")]
        output: PathBuf,
    },
    /// Reduce a sentence encoder's input embeddings to general word vectors, for linking
    WordVectors {
        /// A directory with model.safetensors and vocab.txt
        encoder: PathBuf,
        #[arg(long, default_value = "models/news-vectors.bin")]
        output: PathBuf,
    },
    /// Fit the hybrid linker's weights, leaving out tweets whose ids begin with `test:`
    Linker {
        /// A directory with tweets.jsonl.zst and news.jsonl.zst
        pairs: PathBuf,
        /// Files of ECB+ and WikiEvents, from which examples with article bodies are made
        #[arg(long, num_args = 1..)]
        documents: Vec<PathBuf>,
        #[arg(long, default_value = "models/news-linker.json")]
        output: PathBuf,
    },
}

impl NewsTrainCommand {
    pub fn run_command(self) -> Result<()> {
        let (bytes, output) = match self {
            Self::Entities { btc, wnut, exclude, output } => {
                (train::entities::train_entity_tagger(&btc, &wnut, &exclude)?, output)
            }
            Self::EventPhrases { ecb, output } => {
                (train::phrases::train_phrase_classifier(&ecb)?, output)
            }
            Self::NewsEvents { wikievents, geneva, type_map, sentences, output } => {
                let event_types = EventTypeMap::from_file(&type_map)?;
                let mut public_documents = vec![];
                for (dataset, paths) in [("wikievents", wikievents), ("geneva", geneva)] {
                    for path in paths {
                        public_documents.extend(annotated::read_annotated_documents(
                            &path,
                            dataset,
                            &event_types,
                        )?);
                    }
                }
                let model_labelled = annotated::parse_annotated_sentences(&read_text(&sentences)?)?;
                (train::events::train_event_extractor(&public_documents, &model_labelled), output)
            }
            Self::Rarities { texts, output } => {
                (train::linker::build_idf_table(&read_corpus(&texts)?), output)
            }
            Self::WordVectors { encoder, output } => {
                (train::vectors::build_word_embeddings(&encoder)?, output)
            }
            Self::Linker { pairs, documents, output } => {
                let mut datasets = vec![LinkingDataset::from_directory(&pairs)?];
                datasets.extend(train::cloze::generate_datasets(&documents)?);
                (train::linker::train_reranker(datasets)?, output)
            }
        };
        write_model(&output, &bytes)
    }
}

#[derive(Debug, clap::Subcommand)]
pub enum NewsEvalCommand {
    /// Measure named entities on a file of words and BIO labels
    Entities { file: PathBuf },
    /// Measure dates on tab-separated rows of a tweet, its date and the expected dates
    Dates { file: PathBuf },
    /// Measure typed triggers and their arguments
    NewsEvents {
        /// The dataset's name in the type map
        #[arg(value_parser = ["m2e2", "wikievents", "geneva"])]
        set: String,
        file: PathBuf,
        /// Tab-separated rows of dataset name, event type and ACE subtype
        #[arg(long)]
        type_map: PathBuf,
        /// A file of the sentence ids to use, one per line
        #[arg(long)]
        ids: Option<PathBuf>,
    },
    /// Measure each linker
    Linking {
        /// A directory with tweets.jsonl.zst and news.jsonl.zst
        pairs: PathBuf,
    },
    /// Compare extraction from the tweet, from the article and from both
    CrossGenre {
        /// Pairs with their merged events, as JSON Lines
        gold: PathBuf,
        /// Directories whose news.jsonl.zst contains additional candidate articles
        #[arg(long, num_args = 1..)]
        news: Vec<PathBuf>,
    },
    /// Time WTMF-G at the paper's size, and enrichment
    NewsSpeed {
        /// JSON Lines with `text` and `created_at`
        tweets: PathBuf,
        /// Directories whose news.jsonl.zst contains the articles
        #[arg(long, required = true, num_args = 1..)]
        news: Vec<PathBuf>,
    },
}

impl NewsEvalCommand {
    pub fn run_command(self) -> Result<()> {
        let lines = match self {
            Self::Entities { file } => eval::extraction::evaluate_entities(&file)?,
            Self::Dates { file } => eval::extraction::evaluate_dates(&file)?,
            Self::NewsEvents { set, file, type_map, ids } => {
                let mut documents = annotated::read_annotated_documents(
                    &file,
                    &set,
                    &EventTypeMap::from_file(&type_map)?,
                )?;
                if let Some(ids) = ids.as_deref().map(read_text).transpose()? {
                    let ids: HashSet<_> = ids.lines().collect();
                    documents.retain(|document| ids.contains(document.id.as_str()));
                }
                eval::extraction::evaluate_events(&documents)
            }
            Self::Linking { pairs } => {
                eval::linking::evaluate_linking(&LinkingDataset::from_directory(&pairs)?)
            }
            Self::CrossGenre { gold, news } => {
                eval::cross_genre::evaluate_cross_genre(&gold, read_dataset_articles(&news)?)?
            }
            Self::NewsSpeed { tweets, news } => {
                eval::speed::run_news_benchmark(&tweets, &read_dataset_articles(&news)?)?
            }
        };
        print_lines(&lines)
    }
}

fn read_dataset_articles(directories: &[PathBuf]) -> Result<Vec<Article>> {
    let mut articles = Vec::new();
    for directory in directories {
        articles.extend(LinkingDataset::from_directory(directory)?.articles);
    }
    Ok(articles)
}
