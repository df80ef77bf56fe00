//! `tidings recompute`.

use jiff::civil::Date;

use super::{
    output::write_stdout,
    progress::wait_for_events,
    runtime::run_until_interrupted,
    settings::{DatabaseArgs, parse_stream_name},
};
use crate::{
    model::{DateRange, parse_date},
    service::Service,
};

#[derive(Debug, clap::Args)]
pub struct RecomputeArgs {
    /// Only this stream [default: all]
    #[arg(long, value_name = "NAME", value_parser = parse_stream_name)]
    stream: Option<String>,
    /// Only this day
    #[arg(long, value_parser = parse_date, conflicts_with_all = ["from", "to"])]
    date: Option<Date>,
    /// The first day
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    from: Option<Date>,
    /// The last day
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    to: Option<Date>,
    #[command(flatten)]
    settings: DatabaseArgs,
}

impl RecomputeArgs {
    pub async fn run_recompute(self) -> anyhow::Result<()> {
        let service = self.settings.open_existing_service().await?;
        let result = run_until_interrupted(self.recompute_streams(&service)).await;
        service.close().await;
        result
    }

    async fn recompute_streams(&self, service: &Service) -> anyhow::Result<()> {
        let date_range @ DateRange { from, to } =
            DateRange::from_bounds(self.date.or(self.from), self.date.or(self.to));
        anyhow::ensure!(from <= to, "--from {from} is after --to {to}");
        let stream_names = match &self.stream {
            Some(name) => vec![name.clone()],
            None => {
                let streams = service.context.store.acquire_reader().await?.list_streams().await?;
                streams.into_iter().map(|stream| stream.name).collect()
            }
        };
        for name in stream_names {
            let day_count = service.recompute_days(&name, date_range).await?;
            service.start_worker();
            wait_for_events(service, &name, DateRange::ALL).await?;
            write_stdout(format!("{name}: {day_count} days computed again\n"))?;
        }
        Ok(())
    }
}
