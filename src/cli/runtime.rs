//! Async runtime setup, logging and signal handling.

use std::io::{IsTerminal, stderr};

use futures_util::future::LocalBoxFuture;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::config::{LogFormat, LogLevel, LogSettings};

/// Runs `command` to completion, without joining threads still blocked on input or on a large day.
pub fn block_on(command: LocalBoxFuture<'_, anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(2048)
        .build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Installs the global subscriber and panic hook, which log to standard error.
pub fn init_logging(settings: &LogSettings) {
    let level = match settings.level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // Log records of dependencies are filtered out because they may contain URLs with secrets.
    let subscriber =
        tracing_subscriber::registry().with(Targets::new().with_target("tidings", level));
    let format_layer =
        fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let is_terminal = stderr().is_terminal();
    let default_format = if is_terminal { LogFormat::Text } else { LogFormat::Json };
    _ = match settings.format.unwrap_or(default_format) {
        LogFormat::Text => subscriber.with(format_layer.with_ansi(is_terminal)).try_init(),
        LogFormat::Json => subscriber
            .with(format_layer.json().flatten_event(true).with_span_list(false))
            .try_init(),
    };
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

pub fn init_warning_logging() {
    init_logging(&LogSettings { format: Some(LogFormat::Text), level: LogLevel::Warn });
}

/// Registers SIGINT and SIGTERM handlers immediately. The future completes on the first signal.
pub fn listen_for_shutdown_signal() -> std::io::Result<impl Future<Output = ()> + Send> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

/// Runs `task` until it completes or a signal arrives. A signal drops `task`, so its destructors run.
pub async fn run_until_interrupted(
    task: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let shutdown_signal = listen_for_shutdown_signal()?;
    tokio::select! {
        result = task => result,
        () = shutdown_signal => anyhow::bail!("interrupted"),
    }
}
