//! The API. `openapi.json` describes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Service;
use super::access::{AsAgent, AsOperator};
use super::decide::session_key;
use super::failure::Failure;
use crate::admin::Admin;
use crate::journal::SessionKey;
use crate::remote::protocol::{EventRequest, EventResponse};
use crate::report::html::{self, SessionPage};
use crate::report::session::SessionReport;
use crate::report::status::SessionStatus;
use crate::store::{HOST_VERSION, SessionRecord};

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_NAME_BYTES: usize = 200;
const MAX_PAGE: u32 = 1000;

type Shared = State<Arc<Service>>;
type Reply<T = Json<Value>> = Result<T, Failure>;

pub(super) fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/sessions", get(list))
        .route("/v1/sessions/{session}", get(show))
        .route("/v1/sessions/{session}/events", post(decide))
        .route("/v1/sessions/{session}/report", get(page))
        .route("/v1/sessions/{session}/stop", post(stop))
        .route("/v1/sessions/{session}/resume", post(resume))
        .route("/v1/approvals/{code}", post(approve))
        .route("/v1/reload", post(reload))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route(
            "/openapi.json",
            get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))),
        )
        .fallback(async || {
            Failure::new(StatusCode::NOT_FOUND, "there is no such route; see /openapi.json")
        })
        .with_state(service)
}

async fn decide(
    State(service): Shared,
    AsAgent(caller): AsAgent,
    Path(session): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<EventResponse>> {
    let (body, _reserved) = read_body(&service, &headers, body).await?;
    let (started, shared) = (Instant::now(), Arc::clone(&service));
    let answer = service
        .workers
        .run(move |admin| {
            let posting: EventRequest = serde_json::from_slice(&body).map_err(|error| {
                Failure::new(StatusCode::BAD_REQUEST, format!("the posting can't be read: {error}"))
            })?;
            let (name, _) = (checked("session's name", &session)?, checked("id", &posting.id)?);
            let (answer, evaluation) = super::decide::decide(
                &admin.journal,
                &shared.in_force().pipeline,
                name,
                caller.as_deref(),
                &posting,
            )?;
            shared.metrics.note(&evaluation);
            Ok(answer)
        })
        .await?;
    service.metrics.note_latency(started.elapsed());
    Ok(Json(answer))
}

/// Also returns the body's share of the memory for all bodies.
async fn read_body<'a>(
    service: &'a Service,
    headers: &HeaderMap,
    body: Body,
) -> Reply<(axum::body::Bytes, tokio::sync::SemaphorePermit<'a>)> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if !text(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json")) {
        return Err(Failure::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`",
        ));
    }
    let too_large = || {
        Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body broke off, or is larger than {} MiB", MAX_BODY_BYTES >> 20),
        )
    };
    let size =
        text(header::CONTENT_LENGTH).and_then(|size| size.parse().ok()).unwrap_or(MAX_BODY_BYTES);
    let size = u32::try_from(size).ok().filter(|_| size <= MAX_BODY_BYTES).ok_or_else(too_large)?;
    let reserved = service.body_bytes.try_acquire_many(size).map_err(|_| {
        Failure::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many large requests are under way; try again",
        )
    })?;
    match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(body) => Ok((body.map_err(|_| too_large())?, reserved)),
        Err(_) => Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    limit: Option<u32>,
    offset: Option<u32>,
}

async fn list(
    State(service): Shared,
    _: AsOperator,
    page: Result<Query<Page>, QueryRejection>,
) -> Reply {
    let Query(Page { limit, offset }) =
        page.map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    service
        .workers
        .run(move |admin| {
            let rows = admin
                .journal
                .latest_served(limit.unwrap_or(100).min(MAX_PAGE), offset.unwrap_or(0))?;
            let sessions = rows
                .into_iter()
                .map(|row| SessionStatus::of(row, admin))
                .collect::<anyhow::Result<Vec<_>>>()?;
            Ok(Json(json!({ "sessions": sessions })))
        })
        .await
}

async fn show(State(service): Shared, _: AsOperator, Path(session): Path<String>) -> Reply {
    service
        .workers
        .run(move |admin| {
            let row = find(admin, &session)?;
            let story = SessionReport::whole(admin, &row, &mut |_| {})?;
            Ok(Json(json!({ "status": SessionStatus::of(row, admin)?, "report": story })))
        })
        .await
}

async fn page(
    State(service): Shared,
    _: AsOperator,
    Path(session): Path<String>,
) -> Reply<Html<String>> {
    service
        .workers
        .run(move |admin| {
            html::page(&[SessionPage::of_session(admin, &find(admin, &session)?)?]).map(Html)
        })
        .await
}

async fn stop(
    State(service): Shared,
    AsOperator(by): AsOperator,
    Path(session): Path<String>,
) -> Reply<Json<SessionStatus>> {
    service
        .workers
        .run(move |admin| {
            admin.stop_session(&find(admin, &session)?.key, by.as_deref())?;
            SessionStatus::of(find(admin, &session)?, admin).map(Json)
        })
        .await
}

async fn resume(
    State(service): Shared,
    AsOperator(by): AsOperator,
    Path(session): Path<String>,
) -> Reply<Json<SessionStatus>> {
    service
        .workers
        .run(move |admin| {
            let row = find(admin, &session)?;
            if row.state.pipeline.halt().is_some() {
                admin.resume_session(&row.key, by.as_deref())?;
            }
            SessionStatus::of(find(admin, &session)?, admin).map(Json)
        })
        .await
}

async fn approve(
    State(service): Shared,
    AsOperator(by): AsOperator,
    Path(code): Path<String>,
) -> Reply {
    service
        .workers
        .run(move |admin| {
            let (session, findings) =
                admin.approve(checked("code", &code)?, Some(SessionKey::SERVED), by.as_deref())?;
            Ok(Json(json!({ "session": session.name, "findings": findings })))
        })
        .await
}

async fn reload(State(service): Shared, _: AsOperator) -> Reply {
    let outcome = service.reload().await.context("the old configuration stays in force");
    outcome
        .map(|()| Json(json!({ "reloaded": true })))
        .map_err(|error| Failure::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}")))
}

async fn health(State(service): Shared) -> Reply {
    let asked = service.workers.run(|admin| admin.journal.blob("")).await;
    // Anyone may ask, so the cause goes only to the log.
    asked.map(|_| Json(json!({ "status": "ok", "version": HOST_VERSION }))).map_err(|failure| {
        super::log(&failure.to_string());
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the journal does not answer")
    })
}

async fn metrics(State(service): Shared, _: AsOperator) -> Reply<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        service.metrics.text()?,
    ))
}

fn find(admin: &Admin, name: &str) -> anyhow::Result<SessionRecord> {
    let row = admin.journal.session(&session_key(checked("session's name", name)?))?;
    Ok(row.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "there is no such session"))?)
}

fn checked<'a>(what: &str, text: &'a str) -> Reply<&'a str> {
    let is_fine = (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    is_fine.then_some(text).ok_or_else(|| {
        Failure::new(
            StatusCode::BAD_REQUEST,
            format!("the {what} has to be 1 to {MAX_NAME_BYTES} bytes, with no control characters"),
        )
    })
}
