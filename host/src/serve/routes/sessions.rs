//! The routes that evaluate events, and that show, stop and resume sessions.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Html;
use axum::{Extension, Json};
use serde_json::json;

use super::input::{
    ApiResult, Authorized, MAX_BODY_BYTES, Pagination, QueryResult, ServiceState, page, parse_body,
    read_json, validate_identifier,
};
use crate::admin::Admin;
use crate::journal::{SessionKey, SessionOrder, SessionScope};
use crate::remote::protocol::{EventRequest, EventResponse};
use crate::report::html::{self, SessionPage};
use crate::report::session::SessionReport;
use crate::report::status::SessionStatus;
use crate::serve::decide::{decide, session_key};
use crate::serve::error::ApiError;
use crate::store::SessionRecord;

pub(super) async fn post_event(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<EventResponse>> {
    let (body, _permit) = read_json(&service, &headers, body, MAX_BODY_BYTES).await?;
    let (started, shared) = (Instant::now(), Arc::clone(&service));
    let task = move |admin: &Admin| {
        let request: EventRequest = parse_body(&body)?;
        validate_identifier("session name", &name)?;
        validate_identifier("id", &request.id)?;
        let (config, outgoing) = (shared.config(), shared.outgoing());
        let (response, evaluations) =
            decide(&admin.journal, &config.pipeline, &name, &caller, &request, outgoing)?;
        shared.metrics.record_evaluations(&evaluations);
        Ok(response)
    };
    let response = service.deciders.run(task).await?;
    service.metrics.record_latency(started.elapsed());
    Ok(Json(response))
}

pub(super) async fn list(
    State(service): ServiceState,
    query: QueryResult<Pagination>,
) -> ApiResult {
    let (limit, offset) = page(query)?;
    let task = move |admin: &Admin| {
        let sessions = admin.journal.sessions_in_order(
            SessionScope::Served,
            SessionOrder::Updated,
            false,
            limit,
            offset,
        )?;
        let statuses = sessions
            .into_iter()
            .map(|session| SessionStatus::new(session, admin))
            .collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Json(json!({ "sessions": statuses })))
    };
    service.workers.run(task).await
}

pub(super) async fn show(State(service): ServiceState, Path(name): Path<String>) -> ApiResult {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        let report = SessionReport::load(admin, &session)?;
        Ok(Json(json!({ "status": SessionStatus::new(session, admin)?, "report": report })))
    };
    service.workers.run(task).await
}

pub(super) async fn show_report(
    State(service): ServiceState,
    Path(name): Path<String>,
) -> ApiResult<Html<String>> {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        html::render(&[SessionPage::from_session(admin, &session)?]).map(Html)
    };
    service.workers.run(task).await
}

pub(super) async fn stop(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(name): Path<String>,
) -> ApiResult<Json<SessionStatus>> {
    let task = move |admin: &Admin| {
        admin.stop_session(&find_session(admin, &name)?.key, caller.name.as_deref())?;
        SessionStatus::new(find_session(admin, &name)?, admin).map(Json)
    };
    service.workers.run(task).await
}

pub(super) async fn resume(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(name): Path<String>,
) -> ApiResult<Json<SessionStatus>> {
    let task = move |admin: &Admin| {
        let session = find_session(admin, &name)?;
        if session.state.pipeline.halt().is_some() {
            admin.resume_session(&session.key, caller.name.as_deref())?;
        }
        SessionStatus::new(find_session(admin, &name)?, admin).map(Json)
    };
    service.workers.run(task).await
}

fn find_session(admin: &Admin, name: &str) -> anyhow::Result<SessionRecord> {
    let collected =
        SessionKey { agent: SessionKey::COLLECTED_AGENT.to_owned(), name: name.to_owned() };
    // A collected session's name includes that of its machine, so it can be longer.
    if !name.contains(char::is_control)
        && let Some(session) = admin.journal.session(&collected)?
    {
        return Ok(session);
    }
    validate_identifier("session name", name)?;
    let message = "there is no such session; see /v1/sessions for the list of sessions";
    Ok(admin.journal.session(&session_key(name))?.ok_or_else(|| ApiError::not_found(message))?)
}
