//! `POST /analyze`.

use std::sync::Arc;

use axum::{Extension, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    batch::{RequestBatch, check_texts},
    body::JsonBody,
    extract::{QueryParams, StreamParams},
    memory::MemoryReservation,
};
use crate::{
    model::Result,
    service::{TextAnalysis, check_token_count},
};

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(analyze_texts))
}

/// Texts to analyze.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AnalyzeRequest {
    #[schema(max_items = 20000, example = json!(["The council closes the harbour bridge"]))]
    texts: Vec<String>,
}

/// One result for each text, in order.
#[derive(Serialize, ToSchema)]
struct AnalyzeResponse {
    results: Vec<TextAnalysis>,
}

/// Analyze texts
///
/// Stores nothing, and analyzes each text as English regardless of its detected `language`.
#[utoipa::path(
    post, path = "/analyze", tag = "text",
    params(StreamParams),
    request_body = AnalyzeRequest,
    responses((status = 200, description = "Tokens, tags, chunks and frames", body = AnalyzeResponse)),
)]
async fn analyze_texts(
    app: AppStateExtractor,
    Extension(memory): Extension<Arc<MemoryReservation>>,
    QueryParams(stream): QueryParams<StreamParams>,
    JsonBody(AnalyzeRequest { texts }): JsonBody<AnalyzeRequest>,
) -> Result<Response> {
    stream.get_name_or_default()?;
    check_texts("texts", texts.iter().map(String::as_str))?;
    memory.add_bytes(size_of_val(texts.as_slice()))?;
    let batch =
        RequestBatch::acquire_permit(texts, memory).await?.validate(check_token_count).await?;
    batch.build_response(move |_, text| Ok(app.service.analyze_text(text))).await
}
