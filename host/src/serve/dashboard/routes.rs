//! Serves the page, and answers its requests.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Host, Need};
use super::actions::Action;
use crate::admin::Admin;
use crate::journal::SessionKey;
use crate::report::dashboard::{Known, LiveSession, Overview, OverviewQuery};
use crate::report::html::render_dashboard;
use crate::report::machines::MachineList;
use crate::serve::error::ApiError;
use crate::serve::inbox::Approver;
use crate::store::SessionRecord;

type HostState = State<Arc<Host>>;

pub(in crate::serve) fn router(host: Host) -> Router {
    let page = get(Html(render_dashboard(host.is_local())));
    Router::new()
        .route("/", page.clone())
        .route("/ui", page)
        .route("/ui/", get(Redirect::permanent("../ui")))
        .route("/ui/api/overview", get(overview))
        .route("/ui/api/machines", get(machines))
        .route("/ui/api/secret", post(check_secret))
        // A session's name can be any text, so it is not part of the path.
        .route("/ui/api/session", get(session).post(act))
        .layer(middleware::map_response(add_headers))
        .with_state(Arc::new(host))
}

/// Keeps responses off the disk, and the page out of other pages' frames.
async fn add_headers(response: Response) -> impl IntoResponse {
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response)
}

async fn check_secret(State(host): HostState, headers: HeaderMap) -> Result<Json<Value>, ApiError> {
    // An auditor signs in to a server only to read.
    let need = if host.is_local() { Need::Act } else { Need::Read };
    host.authorize(&headers, need).await.map(|_| Json(json!({})))
}

async fn overview(
    State(host): HostState,
    headers: HeaderMap,
    Query(query): Query<OverviewQuery>,
) -> Result<Json<Overview>, ApiError> {
    host.authorize(&headers, Need::Read).await?;
    let only_served = !host.is_local();
    host.workers().run(move |admin| Overview::load(admin, query, only_served).map(Json)).await
}

#[derive(Deserialize)]
struct PageQuery {
    page: u32,
}

async fn machines(
    State(host): HostState,
    headers: HeaderMap,
    Query(PageQuery { page }): Query<PageQuery>,
) -> Result<Json<MachineList>, ApiError> {
    const PAGE_SIZE: u32 = 50;
    host.authorize(&headers, Need::Read).await?;
    let offset = page.saturating_mul(PAGE_SIZE);
    host.workers()
        .run(move |admin| MachineList::load(&admin.journal, PAGE_SIZE, offset).map(Json))
        .await
}

#[derive(Deserialize)]
struct SessionQuery {
    agent: String,
    name: String,
}

impl SessionQuery {
    fn find(&self, admin: &Admin, is_local: bool) -> anyhow::Result<SessionRecord> {
        let key = SessionKey { agent: self.agent.clone(), name: self.name.clone() };
        // A server can share its journal with its user's own sessions, which it must not offer.
        let is_offered = (is_local || key.is_server_session()) && !key.to_string().contains('\0');
        let session = if is_offered { admin.journal.session(&key)? } else { None };
        Ok(session
            .ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "there is no such session"))?)
    }
}

async fn session(
    State(host): HostState,
    headers: HeaderMap,
    Query(query): Query<SessionQuery>,
    Query(known): Query<Known>,
) -> Result<Response, ApiError> {
    host.authorize(&headers, Need::Read).await?;
    let is_local = host.is_local();
    // A long session takes a while to encode, which must not hold up the thread for the sockets.
    let task = move |admin: &Admin| {
        Ok(Json(LiveSession::load(admin, query.find(admin, is_local)?, &known)?).into_response())
    };
    host.workers().run(task).await
}

async fn act(
    State(host): HostState,
    headers: HeaderMap,
    Query(query): Query<SessionQuery>,
    action: Result<Json<Action>, JsonRejection>,
) -> Result<Json<Value>, ApiError> {
    let (caller, is_local) = (host.authorize(&headers, Need::Act).await?, host.is_local());
    let rules = host.approval_rules();
    let Json(action) = action.map_err(|error| ApiError::new(error.status(), error.body_text()))?;
    let task = move |admin: &Admin| {
        let approver = Approver { admin, caller: &caller, rules: &rules };
        let outcome = action.perform(&approver, &query.find(admin, is_local)?, is_local);
        // With this status, the action is not tried a second time.
        Ok(Json(
            outcome.map_err(|error| ApiError::new(StatusCode::CONFLICT, format!("{error:#}")))?,
        ))
    };
    host.workers().run(task).await
}
