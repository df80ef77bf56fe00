//! The command-line interface. Commands parse arguments and delegate to the other modules.

mod alerts;
mod atomic_file;
mod demo;
mod detect;
mod eval_labels;
mod export;
mod files;
mod import;
mod inputs;
mod keys;
mod models;
mod output;
mod progress;
mod recompute;
mod remote;
mod runtime;
mod serve;
mod settings;
mod temporary_database;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::runtime::block_on;

/// Reads tweets and says what happened each day, as who did what to whom.
#[derive(Debug, Parser)]
#[command(name = "tidings", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the HTTP service and its worker
    Serve(serve::ServeArgs),
    /// Store files of tweets or articles, and bring the events up to date
    Import(import::ImportArgs),
    /// Print the events in files of tweets, without a server or a persistent database
    Detect(detect::DetectArgs),
    /// Analyse stored tweets and compute their events again
    Recompute(recompute::RecomputeArgs),
    #[command(flatten)]
    Transfer(export::ExportCommand),
    /// Create, list and revoke access keys
    #[command(subcommand)]
    Keys(keys::KeysCommand),
    /// Test the watch lists in the config file
    #[command(subcommand)]
    Alerts(alerts::AlertsCommand),
    /// Build a model from public data
    #[command(subcommand)]
    Train(models::TrainCommand),
    /// Evaluate a model or a method
    #[command(subcommand)]
    Eval(EvalSubcommand),
    /// Print the OpenAPI document
    Openapi,
}

#[derive(Debug, Subcommand)]
enum EvalSubcommand {
    #[command(flatten)]
    Models(models::ModelEvalCommand),
    #[command(flatten)]
    Study(eval_labels::StreamEvalCommand),
}

/// Parses the process arguments and runs the selected command.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(command) => block_on(Box::pin(command.run_serve())),
        Command::Import(command) => block_on(Box::pin(command.run_import())),
        Command::Detect(command) => block_on(Box::pin(command.run_detect())),
        Command::Recompute(command) => block_on(Box::pin(command.run_recompute())),
        Command::Transfer(command) => block_on(Box::pin(command.run_export_command())),
        Command::Keys(command) => block_on(Box::pin(command.run_keys_command())),
        Command::Alerts(command) => block_on(Box::pin(command.run_alerts_command())),
        Command::Train(command) => command.run_command(),
        Command::Eval(EvalSubcommand::Models(command)) => command.run_command(),
        Command::Eval(EvalSubcommand::Study(command)) => block_on(Box::pin(command.run_command())),
        Command::Openapi => output::print_json(&crate::api::build_openapi_document()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // A downstream process such as `head` closed the pipe, which is not a failure.
        Err(error) if output::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
