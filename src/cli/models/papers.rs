//! The `train` commands for the papers' methods.

use std::path::PathBuf;

use crate::train;

#[derive(Debug, clap::Subcommand)]
pub enum PapersTrainCommand {
    /// Build the language model behind fred-filt and Twevent's segments
    Ngrams {
        /// Files of tweets
        #[arg(required = true)]
        tweets: Vec<PathBuf>,
        /// News summaries as JSON Lines of `date` and `text`
        #[arg(long, value_name = "FILE")]
        summaries: PathBuf,
        /// A reference list whose dates are left out of training; may be repeated
        #[arg(long, value_name = "GOLD")]
        hold_out: Vec<PathBuf>,
        /// The output directory
        #[arg(long, default_value = "models")]
        out: PathBuf,
    },
}

impl PapersTrainCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        let Self::Ngrams { tweets, summaries, hold_out, out: output_directory } = self;
        train::papers::train_language_model(&tweets, &summaries, &hold_out, &output_directory)
    }
}
