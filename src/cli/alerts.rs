//! `tidings alerts`.

use anyhow::ensure;

use super::{
    output::{sanitize_for_terminal, write_stdout},
    settings::DatabaseArgs,
};
use crate::{
    config::{AlertSettings, Watch},
    notify::{DryRunOutcome, send_test_alert, simulate_alerts},
    service::{DateParameter, Service, renderers::format_title},
};

#[derive(Debug, clap::Subcommand)]
pub enum AlertsCommand {
    /// Send a test alert to each watch list's receiver, or list what a day would have sent
    Test {
        /// Only this watch list
        #[arg(value_name = "WATCH")]
        name: Option<String>,
        /// Send nothing, and list the stored events that would have alerted
        #[arg(long)]
        dry_run: bool,
        /// The day of the dry run: YYYY-MM-DD, today or yesterday [default: today]
        #[arg(long, requires = "dry_run")]
        date: Option<DateParameter>,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
    /// Resume deliveries to endpoints that a 410 or a permanent Slack error has disabled
    Enable {
        /// Only this watch list's endpoint
        #[arg(value_name = "WATCH")]
        name: Option<String>,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
}

impl AlertsCommand {
    pub async fn run_alerts_command(self) -> anyhow::Result<()> {
        match self {
            Self::Test { name, dry_run: false, settings, .. } => {
                send_test_alerts(&load_watches(&settings, name)?).await
            }
            Self::Test { name, date, settings, .. } => {
                let alerts = load_watches(&settings, name)?;
                let service = settings.open_existing_service().await?;
                for (name, watch) in &alerts.watches {
                    write_stdout(
                        build_dry_run_table(
                            &service,
                            name,
                            watch,
                            date.unwrap_or(DateParameter::Today),
                        )
                        .await?,
                    )?;
                }
                service.close().await;
                Ok(())
            }
            Self::Enable { name, settings } => {
                enable_endpoints(&load_watches(&settings, name)?, &settings).await
            }
        }
    }
}

/// Loads the alert settings, with only the watch list `name` if it is set.
fn load_watches(settings: &DatabaseArgs, name: Option<String>) -> anyhow::Result<AlertSettings> {
    let mut alerts = settings.load_config()?.alerts;
    ensure!(
        !alerts.watches.is_empty(),
        "there are no watch lists; name a config file with --config"
    );
    if let Some(name) = name {
        alerts.watches.retain(|watch_name, _| *watch_name == name);
        ensure!(!alerts.watches.is_empty(), "the config has no watch list `{name}`");
    }
    Ok(alerts)
}

async fn enable_endpoints(alerts: &AlertSettings, settings: &DatabaseArgs) -> anyhow::Result<()> {
    let service = settings.open_existing_service().await?;
    let mut db = service.context.store.begin_write().await?;
    let (mut enabled_hashes, mut output) = (Vec::new(), String::new());
    for (name, watch) in &alerts.watches {
        let url_hash = watch.hash_url();
        if db.enable_endpoint(&url_hash).await? {
            enabled_hashes.push(url_hash.clone());
        }
        let result =
            if enabled_hashes.contains(&url_hash) { "enabled" } else { "was not disabled" };
        output += &format!("{name}: {result}\n");
    }
    db.commit().await?;
    service.close().await;
    write_stdout(output)?;
    Ok(())
}

async fn send_test_alerts(alerts: &AlertSettings) -> anyhow::Result<()> {
    let mut failure_count = 0;
    for (name, watch) in &alerts.watches {
        match send_test_alert(alerts, name, watch).await {
            Ok(()) => write_stdout(format!("{name}: delivered\n"))?,
            Err(error) => {
                eprintln!("{name}: {error:#}");
                failure_count += 1;
            }
        }
    }
    ensure!(failure_count == 0, "{failure_count} of the test alerts could not be delivered");
    Ok(())
}

async fn build_dry_run_table(
    service: &Service,
    name: &str,
    watch: &Watch,
    day: DateParameter,
) -> anyhow::Result<String> {
    let stream = service.require_stream(&watch.stream).await?;
    let date = day.resolve_date(&stream);
    let mut outcomes = simulate_alerts(&service.context.store, stream.id, date, watch).await?;
    let match_count = outcomes.len();
    outcomes.retain(|(outcome, _)| *outcome != DryRunOutcome::Repeat);
    let (alert_count, repeat_count) = (outcomes.len(), match_count - outcomes.len());
    let mut table =
        format!("{name}, {date}: {alert_count} would alert, {repeat_count} would repeat a story\n");
    for (outcome, event) in outcomes {
        let time = stream.zone.to_datetime(event.report.first_seen).strftime("%H:%M");
        let delivery_kind = if outcome == DryRunOutcome::Digest { "digest" } else { "alert" };
        table += &format!(
            "  {time}  {delivery_kind:<6}  {}  {}\n",
            event.id,
            sanitize_for_terminal(&format_title(&event))
        );
    }
    Ok(table)
}
