//! `tidings eval labels` and `tidings eval stats`: the FrED paper's tables, computed on user data.

use jiff::civil::Date;

use super::{
    files::FileArgs,
    output::{print_json, sanitize_for_terminal, write_stdout},
    runtime::run_until_interrupted,
    settings::{DatabaseArgs, open_command_service, parse_stream_name},
    temporary_database::TemporaryDatabase,
};
use crate::{
    ingest::PayloadKind,
    model::{DateRange, parse_date},
    service::{
        DateParameter, DateRangeParameters,
        labels::{Agreement, CorpusStatistics, Evaluation},
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum StreamEvalCommand {
    /// Sum up judges' labels by method: events, agreed events, precision and Cohen's kappa
    Labels(StreamEvalArgs),
    /// Count the tweets, words, segments, frames and frame elements of files, or else of a stream
    #[command(mut_arg("files", |files| files.required(false)))]
    #[command(mut_group("FileArgs", |options| options.requires("files")))]
    Stats {
        #[command(flatten)]
        files: Option<FileArgs>,
        #[command(flatten)]
        selection: StreamEvalArgs,
    },
}

#[derive(Debug, clap::Args)]
pub struct StreamEvalArgs {
    /// The stream to read
    #[arg(long, default_value = "default", value_parser = parse_stream_name, value_name = "NAME")]
    stream: String,
    /// The first day
    #[arg(long, value_parser = parse_date, value_name = "DATE")]
    from: Option<Date>,
    /// The last day
    #[arg(long, value_parser = parse_date, value_name = "DATE")]
    to: Option<Date>,
    /// How to print the figures
    #[arg(long, default_value = "table")]
    format: EvalOutputFormat,
    #[command(flatten)]
    settings: DatabaseArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum EvalOutputFormat {
    Table,
    Json,
}

impl StreamEvalCommand {
    pub async fn run_command(self) -> anyhow::Result<()> {
        match self {
            Self::Labels(args) => args.print_label_evaluation().await,
            Self::Stats { files, selection: args } => {
                run_until_interrupted(args.print_statistics(files)).await
            }
        }
    }
}

impl StreamEvalArgs {
    async fn print_label_evaluation(self) -> anyhow::Result<()> {
        let service = self.settings.open_existing_service().await?;
        service.require_stream(&self.stream).await?;
        let range = DateRangeParameters {
            from: self.from.map(DateParameter::Date),
            to: self.to.map(DateParameter::Date),
        };
        let evaluation = service.evaluate_labels(&self.stream, range).await?;
        service.close().await;
        match self.format {
            EvalOutputFormat::Table => write_stdout(format_evaluation_table(&evaluation)),
            EvalOutputFormat::Json => print_json(&evaluation),
        }
    }

    async fn print_statistics(self, files: Option<FileArgs>) -> anyhow::Result<()> {
        let (service, _database) = match files {
            None => (self.settings.open_existing_service().await?, None),
            Some(files) => {
                let (mut config, inputs) =
                    (self.settings.load_config()?, files.list_input_files()?);
                let database = TemporaryDatabase::create_and_configure(&mut config)?;
                let service = open_command_service(config).await?;
                let outcome = files
                    .import_files(&service, &self.stream, PayloadKind::Tweets, &inputs)
                    .await?;
                outcome.require_success()?;
                (service, Some(database))
            }
        };

        let statistics = service
            .compute_statistics(&self.stream, DateRange::from_bounds(self.from, self.to))
            .await?;
        service.close().await;
        anyhow::ensure!(statistics.days > 0, "there are no tweets in the selected date range");
        match self.format {
            EvalOutputFormat::Table => write_stdout(format_statistics_table(&statistics)),
            EvalOutputFormat::Json => print_json(&statistics),
        }
    }
}

fn format_evaluation_table(evaluation: &Evaluation) -> String {
    if let Some(reason) = &evaluation.emptiness.reason {
        return format!("{reason}\n");
    }
    let format_metric =
        |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.3}"));
    let mut table = String::from("events  agreed  precision   kappa  unlabelled  gone  method\n");
    for row in &evaluation.methods {
        let Agreement { events, agreed_events, precision, kappa, ref pairs, .. } = row.agreement;
        let (precision, kappa) = (format_metric(precision), format_metric(kappa));
        let settings = row.settings.as_ref().map(|settings| format!(" ({settings})"));
        table += &format!(
            "{events:>6}  {agreed_events:>6}  {precision:>9}  {kappa:>6}  {:>10}  {:>4}  {}{}\n",
            row.unlabelled_events,
            row.gone_events,
            row.method,
            settings.unwrap_or_default()
        );
        for pair in pairs.iter().filter(|_| pairs.len() > 1) {
            let (kappa, judges) =
                (format_metric(pair.kappa), sanitize_for_terminal(&pair.judges.join(" and ")));
            table += &format!(
                "{:>6}  {:>6}  {kappa:>17}{:22}{judges}\n",
                pair.events, pair.agreed_events, ""
            );
        }
    }
    table
}

fn format_statistics_table(statistics: &CorpusStatistics) -> String {
    let format_row =
        |unit: &str, per_day: &str, total: &str| format!("{unit:<13}{per_day:>10}{total:>12}\n");
    let mut table = format_row("unit", "per day", "total")
        + &format_row("day", "", &statistics.days.to_string());
    for count in &statistics.units {
        table +=
            &format_row(count.unit, &format!("{:.0}", count.per_day), &count.total.to_string());
    }
    table
}
