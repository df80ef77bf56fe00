//! `tidings detect`: runs the full pipeline on a temporary database.

mod results;
mod table;

use std::path::PathBuf;

use jiff::civil::Date;

use self::results::OutputDirectory;
use super::{
    files::FileArgs,
    output::write_stdout,
    progress::{list_all_days, wait_for_events},
    runtime::run_until_interrupted,
    settings::{ConfigArg, open_command_service},
    temporary_database::TemporaryDatabase,
};
use crate::{
    config::{DetectionSettings, default_stream},
    ingest::PayloadKind,
    model::{DateRange, Method, parse_date},
    service::{
        DateParameter, DateSelection, EventList, EventQuery, PageRequest, Service, WaitDeadline,
        renderers,
    },
    store::EventCriteria,
    worker::ListSpec,
};

#[derive(Debug, clap::Args)]
pub struct DetectArgs {
    #[command(flatten)]
    files: FileArgs,
    /// Only this day [default: every day]
    #[arg(long, value_parser = parse_date)]
    date: Option<Date>,
    /// tidings, fred, fred-evt, fred-filt, twevent, twevent-z or twevent-zu; several, as a,b, are
    /// shown side by side
    #[arg(long, default_value = "tidings", value_delimiter = ',')]
    method: Vec<Method>,
    /// A fixed date range to use as the baseline instead of the preceding days
    #[arg(long, value_name = "FROM..TO")]
    baseline: Option<DateRange>,
    /// Include events below the newsworthiness threshold
    #[arg(long)]
    all: bool,
    /// The output format
    #[arg(long, default_value = "table")]
    format: DetectOutputFormat,
    /// Also write the provenance, events, frames and tweet ids to this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    papers: PaperArgs,
}

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Settings of the papers' methods")]
struct PaperArgs {
    /// Neighbours per element, 1 to 50 [default: 5]
    #[arg(long)]
    k: Option<usize>,
    /// The newsworthiness threshold, 1 to 1000 [default: 2]
    #[arg(long)]
    tau: Option<f64>,
    /// Elements reported per event, 1 to 50 [default: 5]
    #[arg(long, alias = "k_prime")]
    k_prime: Option<usize>,
    /// Time windows per day for similarity, 1 to 96 [default: 12]
    #[arg(long, alias = "sub_windows")]
    sub_windows: Option<usize>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum DetectOutputFormat {
    Table,
    /// The response body of `GET /events`, one line for each day and method
    Json,
    Csv,
}

impl DetectArgs {
    pub async fn run_detect(self) -> anyhow::Result<()> {
        run_until_interrupted(async {
            let mut config = self.config.load_config()?;
            let list_specs = self.build_list_specs(&config.detection)?;
            let output_directory =
                self.out.as_deref().map(OutputDirectory::prepare_directory).transpose()?;
            let _database = TemporaryDatabase::create_and_configure(&mut config)?;
            let service = open_command_service(config).await?;
            let lists = self.detect_events(&service, &list_specs, output_directory).await;
            service.close().await;
            self.print_lists(&lists?)
        })
        .await
    }

    /// Builds one validated list spec for each distinct `--method`.
    fn build_list_specs(&self, settings: &DetectionSettings) -> anyhow::Result<Vec<ListSpec>> {
        let PaperArgs { k, tau, k_prime, sub_windows } = self.papers;
        let has_paper_method = self.method.iter().any(|&method| method != Method::Tidings);
        let mut list_specs = Vec::new();
        for &method in &self.method {
            let mut list_spec = ListSpec { method, baseline: self.baseline, ..ListSpec::default() };
            // If no selected method accepts the papers' settings, passes them on so validation fails.
            if method != Method::Tidings || !has_paper_method {
                list_spec = ListSpec { k, tau, k_prime, sub_windows, ..list_spec };
            }
            let list_spec = list_spec.validate_and_normalize(settings)?;
            if !list_specs.contains(&list_spec) {
                list_specs.push(list_spec);
            }
        }
        Ok(list_specs)
    }

    /// Imports the files and returns one event list per day and list spec, ordered by day first.
    async fn detect_events(
        &self,
        service: &Service,
        list_specs: &[ListSpec],
        output_directory: Option<OutputDirectory<'_>>,
    ) -> anyhow::Result<Vec<EventList>> {
        let (stream, inputs) = (default_stream(), self.files.list_input_files()?);
        self.files
            .import_files(service, &stream, PayloadKind::Tweets, &inputs)
            .await?
            .require_success()?;
        if self.method.contains(&Method::Tidings) {
            // Starting the worker after the import makes ids independent of the file order.
            service.start_worker();
            // A day's stories are final only after all preceding days have been processed.

            wait_for_events(service, &stream, DateRange::from_bounds(None, self.date)).await?;
        }
        let days = list_all_days(service, &stream).await?;
        let dates = match self.date {
            None if !days.is_empty() => days.iter().map(|day| Some(day.date)).collect(),
            date => vec![date],
        };
        let mut lists = Vec::new();
        for date in dates {
            for &list_spec in list_specs {
                let query = EventQuery {
                    stream: stream.clone(),
                    dates: DateSelection::Day(date.map(DateParameter::Date)),
                    spec: list_spec,
                    criteria: EventCriteria { all: self.all, ..EventCriteria::default() },
                    page: PageRequest::UNLIMITED,
                    deadline: WaitDeadline::without_timeout(),
                };
                lists.push(EventList { computed_at: None, ..service.list_events(query).await? });
            }
        }
        if let Some(output_directory) = output_directory {
            output_directory.write_results(service, &lists).await?;
        }
        Ok(lists)
    }

    fn print_lists(&self, lists: &[EventList]) -> anyhow::Result<()> {
        match self.format {
            DetectOutputFormat::Json => {
                lists.iter().try_for_each(|list| write_stdout(serde_json::to_string(list)? + "\n"))
            }
            DetectOutputFormat::Csv => write_stdout(format_event_lists_csv(lists)),
            DetectOutputFormat::Table => lists
                .chunk_by(|a, b| a.date == b.date)
                .map(table::format_day_table)
                .try_for_each(write_stdout),
        }
    }
}

fn format_event_lists_csv(lists: &[EventList]) -> Vec<u8> {
    renderers::render_events_csv(
        lists.iter().flat_map(|list| list.events.iter().map(|event| (list.method, event))),
    )
}
