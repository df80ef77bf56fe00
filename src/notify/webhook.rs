//! Sends one webhook request, signed according to the Standard Webhooks specification.

use std::{error::Error, io, iter::successors, time::Duration};

use jiff::Timestamp;
use reqwest::{Client, Response, header, redirect::Policy};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};

use super::message::WebhookMessage;
use crate::{
    config::{Watch, WebhookFormat},
    sources::http::{create_client_builder, parse_retry_after, read_body},
};

/// The error codes with which Slack rejects every message to an incoming webhook.
const SLACK_ENDPOINT_ERRORS: [&str; 11] = [
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_service_id",
    "no_team",
    "posting_to_general_channel_denied",
    "team_disabled",
    "user_not_found",
];
const MAX_SLACK_ERROR_BYTES: u64 = 256;

/// A failed attempt. `reason` contains no part of the URL and no free text from the response.
#[derive(Debug, Default, thiserror::Error)]
#[error("{reason}")]
pub(super) struct DeliveryFailure {
    pub reason: String,
    pub action: FailureAction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum FailureAction {
    /// Retry this delivery with backoff.
    #[default]
    RetryDelivery,
    /// Delay all deliveries to the endpoint with backoff, and for at least `retry_after`.
    ThrottleEndpoint { retry_after: Duration },
    /// Do not retry this delivery.
    AbandonDelivery,
    /// Abandon this delivery, and send no others until an operator enables the endpoint.
    DisableEndpoint,
}

/// The HTTP client for a watch list's endpoint.
pub(super) struct WebhookClient<'a> {
    watch: &'a Watch,
    client: Client,
    signer: Option<standardwebhooks::Webhook>,
}

impl<'a> WebhookClient<'a> {
    pub fn new(watch: &'a Watch) -> anyhow::Result<Self> {
        // A redirect would send a signed message to a URL that the operator did not configure.
        let client = create_client_builder()
            .redirect(Policy::none())
            .timeout(Duration::from_secs(watch.timeout_seconds.into()));
        let signer =
            watch.decode_signing_key().map(standardwebhooks::Webhook::from_bytes).transpose()?;
        Ok(Self { watch, client: client.build()?, signer })
    }

    pub async fn send_message(
        &self,
        message_id: &str,
        message: &WebhookMessage<'_>,
    ) -> Result<(), DeliveryFailure> {
        let (body, now_seconds) =
            (message.render_body(self.watch.format).to_string(), Timestamp::now().as_second());
        let mut request = self
            .client
            .post(self.watch.url.expose_secret())
            .header(header::CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_ID, message_id)
            .header(HEADER_WEBHOOK_TIMESTAMP, now_seconds);
        if let Some(signer) = &self.signer {
            let signature =
                signer.sign(message_id, now_seconds, body.as_bytes()).expect("JSON is UTF-8");
            request = request.header(HEADER_WEBHOOK_SIGNATURE, signature);
        }
        let response = request
            .body(body)
            .send()
            .await
            .map_err(|error| self.classify_transport_error(&error))?;
        if response.status().is_success() {
            return Ok(());
        }
        Err(self.classify_response(response).await)
    }

    /// Maps a response that is not 2xx to the action that Standard Webhooks or Slack specifies.
    async fn classify_response(&self, mut response: Response) -> DeliveryFailure {
        let (status, is_slack) = (response.status(), self.watch.format == WebhookFormat::Slack);
        let reason = format!("the receiver answered {status}");
        if is_slack && status.is_client_error() {
            let body = read_body(&mut response, MAX_SLACK_ERROR_BYTES).await.unwrap_or_default();
            if let Some(code) =
                SLACK_ENDPOINT_ERRORS.iter().find(|code| code.as_bytes() == body.trim_ascii())
            {
                return DeliveryFailure {
                    reason: format!("{reason} ({code})"),
                    action: FailureAction::DisableEndpoint,
                };
            }
        }
        let action = match (status.as_u16(), parse_retry_after(response.headers())) {
            (410, _) => FailureAction::DisableEndpoint,
            (403 | 404, _) if is_slack => FailureAction::DisableEndpoint,
            (400, _) if is_slack => FailureAction::AbandonDelivery,
            (_, Some(retry_after)) => FailureAction::ThrottleEndpoint { retry_after },
            (429 | 502..=504, None) => {
                FailureAction::ThrottleEndpoint { retry_after: Duration::ZERO }
            }
            _ => FailureAction::RetryDelivery,
        };
        DeliveryFailure { reason, action }
    }

    /// Describes `error` without reqwest's message, which may contain the host, a possible secret.
    fn classify_transport_error(&self, error: &reqwest::Error) -> DeliveryFailure {
        let mut causes = successors(error.source(), |&cause| cause.source());
        let os_error_code =
            causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
        let reason = match os_error_code.map(io::Error::from_raw_os_error) {
            _ if error.is_timeout() => {
                format!("no answer came in `timeout_seconds`, {}", self.watch.timeout_seconds)
            }
            Some(cause) => format!("cannot reach the receiver: {cause}"),
            None if error.is_connect() => {
                "cannot resolve the host or verify its TLS certificate".to_owned()
            }
            None => "the receiver sent no valid HTTP response".to_owned(),
        };
        DeliveryFailure { reason, ..DeliveryFailure::default() }
    }
}
