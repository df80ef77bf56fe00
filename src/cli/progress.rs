//! Progress bars, displayed only on a terminal.

use std::time::Duration;

use anyhow::bail;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    model::{DateRange, Result, Status},
    service::{DateRangeParameters, DaySummary, PageRequest, Service, WaitDeadline, WaitTarget},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn create_progress_bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Waits until a running worker has processed the tweets now stored in `stream` for `date_range`.
pub async fn wait_for_events(
    service: &Service,
    stream: &str,
    date_range: DateRange,
) -> anyhow::Result<()> {
    let bar = create_progress_bar(None, "detecting {wide_bar} {pos}/{len} days");
    let show_progress = async {
        while !bar.is_hidden()
            && let Ok(days) = list_all_days(service, stream).await
        {
            let processed_count = days.iter().filter(|day| day.status != Status::Pending).count();
            bar.set_length(days.len() as u64);
            bar.set_position(processed_count as u64);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        std::future::pending().await
    };
    let completion = service.wait_for_stream(
        stream,
        date_range,
        WaitTarget::Tables,
        WaitDeadline::without_timeout(),
    );
    let status = tokio::select! {
        status = completion => status?,
        never = show_progress => never,
    };
    if status == Status::Failed {
        for DaySummary { date, error, .. } in list_all_days(service, stream).await? {
            if let Some(error) = error {
                bail!(
                    "the tweets are stored, but the events of {date} could not be computed: {error}"
                );
            }
        }
    }
    Ok(())
}

pub async fn list_all_days(service: &Service, stream: &str) -> Result<Vec<DaySummary>> {
    Ok(service
        .list_days(
            stream,
            DateRangeParameters::default(),
            PageRequest::UNLIMITED,
            WaitDeadline::NONE,
        )
        .await?
        .days)
}
