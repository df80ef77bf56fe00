//! Arguments shared by the commands that read input files.

use std::path::PathBuf;

use super::inputs::{self, ImportOutcome, InputFile, upload_files};
use crate::{
    ingest::{self, PayloadKind, UploadRequest},
    intake::{ColumnMapping, DateOrder, ReadOptions},
    model::parse_timezone,
    service::{Service, StreamUpdate, UpdatePermission},
};

#[derive(Debug, clap::Args)]
pub struct FileArgs {
    /// Files or directories, in any common format, compressed or not; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The IANA zone in which days begin, such as Europe/London [default: the stream's, or UTC]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| parse_timezone(name).map(|_| name.to_owned()))]
    pub timezone: Option<String>,
    /// Maps fields to columns that cannot be inferred, as text=body,created_at=when or text=3
    #[arg(long, value_parser = validate_argument::<ColumnMapping>)]
    columns: Option<String>,
    /// dmy or mdy, for dates such as 01/02/2024
    #[arg(long, alias = "date_order", value_name = "ORDER", value_parser = validate_argument::<DateOrder>)]
    date_order: Option<String>,
    /// The encoding of files that are neither UTF-8 nor marked as UTF-16, such as windows-1252
    #[arg(long)]
    charset: Option<String>,
}

/// Checks that `text` parses as `T`, and returns it unparsed so that it can be sent to a server.
fn validate_argument<T: std::str::FromStr<Err = String>>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|_| text.to_owned())
}

impl FileArgs {
    pub fn list_input_files(&self) -> anyhow::Result<Vec<InputFile>> {
        inputs::find_input_files(&self.files)
    }

    /// Returns the options that are set, as query parameters.
    pub fn to_query_parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let options = [
            ("columns", &self.columns),
            ("date_order", &self.date_order),
            ("charset", &self.charset),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }

    /// Imports `inputs` into `stream` through the in-process `service`.
    pub async fn import_files(
        &self,
        service: &Service,
        stream: &str,
        payload: PayloadKind,
        inputs: &[InputFile],
    ) -> anyhow::Result<ImportOutcome> {
        if self.timezone.is_some() {
            let update =
                StreamUpdate { timezone: self.timezone.clone(), ..StreamUpdate::default() };
            service.update_stream(stream, update, UpdatePermission::Unconfirmed).await?;
        }
        upload_files(inputs, async |input| {
            let options = ReadOptions {
                columns: self.columns.as_deref().and_then(|text| text.parse().ok()),
                date_order: self.date_order.as_deref().and_then(|text| text.parse().ok()),
                charset: self.charset.clone(),

                ..ReadOptions::default()
            };
            let upload = UploadRequest {
                stream: stream.to_owned(),
                payload,
                input: ingest::UploadInput::Reader(input),
                options,
                allows_deletions: true,
            };
            service.ingest.store_upload(upload).await.map(|result| result.report)
        })
        .await
    }
}
