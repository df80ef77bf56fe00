//! The `train` and `eval` commands for `detect`.

use std::path::PathBuf;

use jiff::{civil::Date, tz::TimeZone};

use crate::{
    cli::output::print_lines,
    datasets::{read_tweets, references::read_references},
    eval::detect::{EvalConfig, ReportPart, ScoringOptions, measure_latency},
    model::Method,
    train,
};

#[derive(Debug, clap::Subcommand)]
pub enum DetectTrainCommand {
    /// Build the background word rates and the category classifier
    Terms {
        /// Files of tweets, one stream per file
        #[arg(required = true)]
        streams: Vec<PathBuf>,
        /// News summaries as JSON Lines of `date`, `heading` and `text`
        #[arg(long, value_name = "FILE")]
        summaries: PathBuf,
        /// A reference list whose dates are left out of training; may be repeated
        #[arg(long, value_name = "GOLD")]
        hold_out: Vec<PathBuf>,
        /// The output directory
        #[arg(long, default_value = "models")]
        out: PathBuf,
    },
    /// Build the event ranker, and measure it with each stream left out
    Ranker {
        /// A file of tweets and its reference list; may be repeated
        #[arg(long, required = true, num_args = 2, value_names = ["TWEETS", "GOLD"])]
        stream: Vec<PathBuf>,
        /// The output directory
        #[arg(long, default_value = "models")]
        out: PathBuf,
    },
}

impl DetectTrainCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        match self {
            Self::Terms { streams, summaries, hold_out, out: output_directory } => {
                train::detect::train_term_models(&streams, &summaries, &hold_out, &output_directory)
            }
            Self::Ranker { stream, out: output_directory } => {
                train::detect::ranker::train_ranker(stream.as_chunks().0, &output_directory)
            }
        }
    }
}

#[derive(Debug, clap::Subcommand)]
pub enum DetectEvalCommand {
    /// Score a method's events against a list of each day's reference events
    Events {
        #[command(flatten)]
        input: DetectEvalArgs,
        #[arg(long, default_value_t)]
        method: Method,
        /// The maximum number of events to score per day
        #[arg(long, default_value_t = ScoringOptions::default().max_slots)]
        top: usize,
        /// The part of each event that is scored
        #[arg(long, value_enum, default_value_t)]
        part: ReportPart,
        /// Score the whole default list, and no events below its cutoff
        #[arg(long)]
        default_list: bool,
        /// Run the method without history
        #[arg(long)]
        single_day: bool,
        /// List each verdict and each miss of this day
        #[arg(long, value_name = "DATE")]
        explain: Option<Date>,
    },
    /// Replay tweets in ten-minute batches, and report how early major events are listed
    Latency(DetectEvalArgs),
}

#[derive(Debug, clap::Args)]
pub struct DetectEvalArgs {
    /// Reference events as JSON Lines of `date`, `title` and `rule`
    gold: PathBuf,
    /// The tweets of those days, and of the days before them as history
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The time zone that defines day boundaries
    #[arg(long, default_value = "UTC", value_parser = TimeZone::get)]
    timezone: TimeZone,
}

impl DetectEvalCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        let (Self::Events { input, .. } | Self::Latency(input)) = &self;
        let references = read_references(&input.gold)?;
        let (tweets, zone) = (read_tweets(&input.files, &input.timezone)?, input.timezone.clone());
        match self {
            Self::Events { method, top, part, default_list, single_day, explain, .. } => {
                let scoring = ScoringOptions { max_slots: top, part, default_list };
                let config = EvalConfig {
                    method,
                    time_zone: zone,
                    scoring,
                    single_day,
                    explain_date: explain,
                };
                config.run_evaluation(&references, &tweets, &mut std::io::stdout())
            }
            Self::Latency(_) => print_lines(&measure_latency(&references, &tweets, &zone)?),
        }
    }
}
