//! `tidings import`.

use super::{
    export,
    files::FileArgs,
    inputs::{ImportOutcome, InputFile},
    output::print_json,
    progress::wait_for_events,
    remote::ImportClient,
    runtime::run_until_interrupted,
    settings::{DatabaseArgs, parse_stream_name},
};
use crate::{config::Secret, ingest::PayloadKind, model::DateRange, service::Service};

#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    files: FileArgs,
    /// The stream to add to
    #[arg(long, default_value = "default", value_name = "NAME", value_parser = parse_stream_name)]
    stream: String,
    /// The files contain news articles
    #[arg(long)]
    news: bool,
    /// Send the files to a running server instead of opening a database
    #[arg(long, value_name = "URL", conflicts_with = "database")]
    server: Option<url::Url>,
    /// The server's write key
    #[arg(long, env = "TIDINGS_KEY", hide_env_values = true)]
    key: Option<Secret>,
    #[command(flatten)]
    settings: DatabaseArgs,
}

impl ImportArgs {
    pub async fn run_import(self) -> anyhow::Result<()> {
        let inputs = self.files.list_input_files()?;
        if let [input] = &inputs[..]
            && input.is_export()
        {
            anyhow::ensure!(
                self.server.is_none() && self.stream == "default" && self.files.timezone.is_none(),
                "an export is restored into a database in full: leave out --server, --stream and --timezone"
            );
            return export::restore_database(&self.settings, input.open_reader()?).await;
        }
        let payload = if self.news { PayloadKind::Articles } else { PayloadKind::Tweets };
        if let Some(server) = &self.server {
            let client = ImportClient::new(server.clone(), self.key.clone(), &self.stream)?;
            return print_import_outcome(
                &client.import_files(&self.files, payload, &inputs).await?,
            );
        }
        let service = self.settings.open_service().await?;
        service.worker.reset_outdated_days_once().await?;
        let result = run_until_interrupted(self.import_locally(&service, payload, &inputs)).await;
        service.close().await;
        result
    }

    async fn import_locally(
        &self,
        service: &Service,
        payload: PayloadKind,
        inputs: &[InputFile],
    ) -> anyhow::Result<()> {
        // With several files, the worker cannot detect that a later file contains earlier days.
        if inputs.len() == 1 {
            service.start_worker();
        }
        let outcome = self.files.import_files(service, &self.stream, payload, inputs).await?;
        service.start_worker();
        wait_for_events(service, &self.stream, DateRange::ALL).await?;
        print_import_outcome(&outcome)
    }
}

fn print_import_outcome(outcome: &ImportOutcome) -> anyhow::Result<()> {
    print_json(&outcome.report)?;
    outcome.require_success()
}
