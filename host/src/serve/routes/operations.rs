//! The routes for running a replica.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::json;

use super::input::{ApiResult, ServiceState};
use crate::serve::error::ApiError;
use crate::serve::log::log;
use crate::store::HOST_VERSION;

pub(super) async fn reload(State(service): ServiceState) -> ApiResult {
    match service.reload().await {
        Ok(()) => Ok(Json(json!({ "reloaded": true }))),
        Err(error) => Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"))),
    }
}

pub(super) async fn health(State(service): ServiceState) -> ApiResult {
    // Any query shows whether the database responds.
    if let Err(error) = service.workers.run(|admin| admin.journal.has_blob("")).await {
        // This route needs no token, so the cause goes only to the log.
        log(&error.to_string());
        return Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the journal is unavailable; see the server's log for the cause",
        ));
    }
    Ok(Json(json!({ "status": "ok", "version": HOST_VERSION })))
}

pub(super) async fn metrics(State(service): ServiceState) -> ApiResult<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        service.metrics.encode()?,
    ))
}
