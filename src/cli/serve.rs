//! `tidings serve`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use tokio::net::TcpListener;

use super::{demo, runtime, settings::DatabaseArgs, temporary_database::TemporaryDatabase};
use crate::{
    api::{self, AccessControl},
    config::{AlertSettings, LogLevel, Role},
    notify,
    service::Service,
    sources::{feeds, jetstream},
};

#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// The tasks that this node runs [default: all]
    #[arg(long)]
    role: Option<Role>,
    /// Load synthetic tweets into a temporary database, print their events and serve them
    #[arg(long, conflicts_with_all = ["database", "role"])]
    demo: bool,
    #[command(flatten)]
    settings: DatabaseArgs,
}

impl ServeArgs {
    pub async fn run_serve(self) -> anyhow::Result<()> {
        let shutdown_signal = runtime::listen_for_shutdown_signal()?;
        let mut config = self.settings.load_config()?;
        config.role = self.role.unwrap_or(config.role);
        let _database =
            self.demo.then(|| TemporaryDatabase::create_and_configure(&mut config)).transpose()?;
        if self.demo {
            config.role = Role::All;
            config.log.level = LogLevel::Warn;
            // Synthetic events must not trigger alerts.
            config.alerts = AlertSettings::default();
        }
        runtime::init_logging(&config.log);
        let address = self.listen.unwrap_or_else(|| config.listen.to_string());
        let listener = TcpListener::bind(&address).await;
        let listener = listener.with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        let address: SocketAddr = listener.local_addr()?;

        let service = Service::open(config).await?;
        let access = AccessControl::initialize_for_address(&service, address).await?;
        if service.context.config.role != Role::Api {
            // Runs before the first request, so that outdated events are never reported as fresh.
            if let Err(error) = service.worker.reset_outdated_days_once().await {
                tracing::warn!(%error, "cannot check for outdated days at startup");
            }
            start_background_tasks(&service);
        }
        let shutdown_token = service.shutdown.clone();
        tokio::spawn(async move {
            shutdown_signal.await;
            tracing::info!("stopping");
            shutdown_token.cancel();
        });
        tracing::info!(
            url = format!("http://{address}"),
            release = env!("CARGO_PKG_VERSION"),
            "listening"
        );
        let demo_task =
            async { if self.demo { demo::run_demo(&service, address).await } else { Ok(()) } };
        let result =
            tokio::try_join!(api::serve_http(service.clone(), listener, access), demo_task);

        service.close().await;
        result.map(drop)
    }
}

fn start_background_tasks(service: &Arc<Service>) {
    let (config, tasks) = (&service.context.config, &service.tasks);
    service.start_worker();
    tasks.spawn(service.worker.clone().run_training(service.shutdown.clone()));
    tasks.spawn(notify::run_alerts(service.context.clone(), service.shutdown.clone()));
    for source in config.jetstream.iter().cloned() {
        let service = service.clone();
        tasks.spawn(async move {
            jetstream::run_jetstream(source, &*service, service.shutdown.clone()).await
        });
    }
    for feed in config.feeds.iter().cloned() {
        let service = service.clone();
        tasks
            .spawn(async move { feeds::run_feed(feed, &*service, service.shutdown.clone()).await });
    }
}
