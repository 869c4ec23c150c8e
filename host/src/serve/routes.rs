//! The routes of the HTTP API, which `openapi.json` describes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::auth::{AgentAuth, OperatorAuth};
use super::decide::{decide, session_key};
use super::error::ApiError;
use super::log::log;
use super::service::Service;
use crate::admin::{Admin, Span};
use crate::journal::{SessionKey, SessionOrder};
use crate::remote::protocol::{EventRequest, EventResponse};
use crate::report::html::{self, SessionPage};
use crate::report::session::SessionReport;
use crate::report::status::SessionStatus;
use crate::store::{HOST_VERSION, SessionRecord};

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDENTIFIER_BYTES: usize = 200;
const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

type ServiceState = State<Arc<Service>>;
type ApiResult<T = Json<Value>> = Result<T, ApiError>;

pub(super) fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/sessions", get(list_sessions))
        .route("/v1/sessions/{session}", get(show_session))
        .route("/v1/sessions/{session}/events", post(post_event))
        .route("/v1/sessions/{session}/report", get(show_report))
        .route("/v1/sessions/{session}/stop", post(stop_session))
        .route("/v1/sessions/{session}/resume", post(resume_session))
        .route("/v1/approvals/{code}", post(approve))
        .route("/v1/approvals/{code}/session", post(approve_for_session))
        .route("/v1/approvals/{code}/refuse", post(refuse))
        .route("/v1/reload", post(reload))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route(
            "/openapi.json",
            get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))),
        )
        .fallback(async || {
            ApiError::new(StatusCode::NOT_FOUND, "there is no such route; see /openapi.json")
        })
        .with_state(service)
}

async fn post_event(
    State(service): ServiceState,
    AgentAuth(caller): AgentAuth,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<EventResponse>> {
    let (body, _permit) = read_body(&service, &headers, body).await?;
    let (started, shared) = (Instant::now(), Arc::clone(&service));
    let task = move |admin: &Admin| {
        let request: EventRequest = serde_json::from_slice(&body).map_err(|error| {
            let message =
                format!("the request body is invalid: {error}; see /openapi.json for its format");
            ApiError::new(StatusCode::BAD_REQUEST, message)
        })?;
        validate_identifier("session name", &name)?;
        validate_identifier("id", &request.id)?;
        let (response, evaluations) =
            decide(&admin.journal, &shared.config().pipeline, &name, caller.as_deref(), &request)?;
        shared.metrics.record_evaluations(&evaluations);
        Ok(response)
    };
    let response = service.workers.run(task).await?;
    service.metrics.record_latency(started.elapsed());
    Ok(Json(response))
}

/// Reads a JSON body. The permit reserves the body's share of the memory for all requests.
async fn read_body<'a>(
    service: &'a Service,
    headers: &HeaderMap,
    body: Body,
) -> ApiResult<(Bytes, SemaphorePermit<'a>)> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if !text(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json")) {
        return Err(ApiError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the request body must be JSON; send `Content-Type: application/json`",
        ));
    }
    let too_large = || {
        let message = format!(
            "the request body is incomplete, or larger than {} MiB; \
             send a complete event within that limit",
            MAX_BODY_BYTES >> 20
        );
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let size =
        text(header::CONTENT_LENGTH).and_then(|size| size.parse().ok()).unwrap_or(MAX_BODY_BYTES);
    let size = u32::try_from(size).ok().filter(|_| size <= MAX_BODY_BYTES).ok_or_else(too_large)?;
    let permit = service.body_budget.try_acquire_many(size).map_err(|_| {
        ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many large requests are in progress; try again",
        )
    })?;
    match timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(body) => Ok((body.map_err(|_| too_large())?, permit)),
        Err(_) => Err(ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request body did not arrive in time; send the request again",
        )),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pagination {
    limit: Option<u32>,
    offset: Option<u32>,
}

async fn list_sessions(
    State(service): ServiceState,
    _: OperatorAuth,
    query: Result<Query<Pagination>, QueryRejection>,
) -> ApiResult {
    let Query(Pagination { limit, offset }) =
        query.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    let limit = limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
    let task = move |admin: &Admin| {
        let sessions = admin.journal.sessions_in_order(
            Some(SessionKey::SERVER_AGENT),
            SessionOrder::Updated,
            false,
            limit,
            offset.unwrap_or(0),
        )?;
        let statuses = sessions
            .into_iter()
            .map(|session| SessionStatus::new(session, admin))
            .collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Json(json!({ "sessions": statuses })))
    };
    service.workers.run(task).await
}

async fn show_session(
    State(service): ServiceState,
    _: OperatorAuth,
    Path(name): Path<String>,
) -> ApiResult {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        let report = SessionReport::load(admin, &session)?;
        Ok(Json(json!({ "status": SessionStatus::new(session, admin)?, "report": report })))
    };
    service.workers.run(task).await
}

async fn show_report(
    State(service): ServiceState,
    _: OperatorAuth,
    Path(name): Path<String>,
) -> ApiResult<Html<String>> {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        html::render(&[SessionPage::from_session(admin, &session)?]).map(Html)
    };
    service.workers.run(task).await
}

async fn stop_session(
    State(service): ServiceState,
    OperatorAuth(operator): OperatorAuth,
    Path(name): Path<String>,
) -> ApiResult<Json<SessionStatus>> {
    let task = move |admin: &Admin| {
        admin.stop_session(&find_session(admin, &name)?.key, operator.as_deref())?;
        SessionStatus::new(find_session(admin, &name)?, admin).map(Json)
    };
    service.workers.run(task).await
}

async fn resume_session(
    State(service): ServiceState,
    OperatorAuth(operator): OperatorAuth,
    Path(name): Path<String>,
) -> ApiResult<Json<SessionStatus>> {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        if session.state.pipeline.halt().is_some() {
            admin.resume_session(&session.key, operator.as_deref())?;
        }
        SessionStatus::new(find_session(admin, &name)?, admin).map(Json)
    };
    service.workers.run(task).await
}

async fn approve(
    State(service): ServiceState,
    OperatorAuth(operator): OperatorAuth,
    Path(code): Path<String>,
) -> ApiResult {
    grant(&service, operator, code, Span::AsAsked).await
}

async fn approve_for_session(
    State(service): ServiceState,
    OperatorAuth(operator): OperatorAuth,
    Path(code): Path<String>,
) -> ApiResult {
    grant(&service, operator, code, Span::Session).await
}

async fn grant(service: &Service, operator: Option<String>, code: String, span: Span) -> ApiResult {
    let task = move |admin: &Admin| {
        validate_identifier("code", &code)?;
        let (session, findings) =
            admin.approve(&code, span, Some(SessionKey::SERVER_AGENT), operator.as_deref())?;
        Ok(Json(json!({ "session": session.name, "findings": findings })))
    };
    service.workers.run(task).await
}

async fn refuse(
    State(service): ServiceState,
    OperatorAuth(operator): OperatorAuth,
    Path(code): Path<String>,
) -> ApiResult {
    let task = move |admin: &Admin| {
        validate_identifier("code", &code)?;
        let (session, findings) = admin.refuse(&code, operator.as_deref())?;
        Ok(Json(json!({ "session": session.name, "findings": findings })))
    };
    service.workers.run(task).await
}

async fn reload(State(service): ServiceState, _: OperatorAuth) -> ApiResult {
    match service.reload().await {
        Ok(()) => Ok(Json(json!({ "reloaded": true }))),
        Err(error) => Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"))),
    }
}

async fn health(State(service): ServiceState) -> ApiResult {
    // Any query shows whether the database responds.
    if let Err(error) = service.workers.run(|admin| admin.journal.blob("")).await {
        // This route needs no token, so the cause goes only to the log.
        log(&error.to_string());
        return Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the journal is unavailable; see the server's log for the cause",
        ));
    }
    Ok(Json(json!({ "status": "ok", "version": HOST_VERSION })))
}

async fn metrics(State(service): ServiceState, _: OperatorAuth) -> ApiResult<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        service.metrics.encode()?,
    ))
}

fn find_session(admin: &Admin, name: &str) -> anyhow::Result<SessionRecord> {
    validate_identifier("session name", name)?;
    let session = admin.journal.session(&session_key(name))?;
    let message = "there is no such session; see /v1/sessions for the list of sessions";
    Ok(session.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, message))?)
}

/// Checks an identifier that the caller chose. `label` names it in the error message.
fn validate_identifier(label: &str, value: &str) -> ApiResult<()> {
    if (1..=MAX_IDENTIFIER_BYTES).contains(&value.len()) && !value.contains(char::is_control) {
        return Ok(());
    }
    let message = format!(
        "the {label} must be 1 to {MAX_IDENTIFIER_BYTES} bytes long, with no control characters"
    );
    Err(ApiError::new(StatusCode::BAD_REQUEST, message))
}
