//! The routes from which `fusebox audit --server` reads. The auditor verifies everything itself.

use axum::Json;
use axum::extract::{Path, State};

use super::input::{ApiResult, QueryResult, ServiceState, parse_query, validate_identifier};
use crate::admin::Admin;
use crate::audit::{AuditSource, JournalSource, Overview, Selection};
use crate::journal::{Chain, SessionKey};
use crate::serve::error::ApiError;

pub(super) async fn overview(
    State(service): ServiceState,
    query: QueryResult<Selection>,
) -> ApiResult<Json<Overview>> {
    let selection = parse_query(query)?;
    selection.session.iter().try_for_each(|name| validate_identifier("session name", name))?;
    let task = move |admin: &Admin| {
        let source = JournalSource::new(&admin.journal, &selection);
        let mut overview =
            source.map_err(|error| ApiError::not_found(format!("{error:#}")))?.overview()?;
        // A server can share its journal with its user's own sessions, which it must not offer.
        overview.is_whole &= overview.sessions.iter().all(SessionKey::is_server_session);
        overview.sessions.retain(SessionKey::is_server_session);
        Ok(Json(overview))
    };
    service.workers.run(task).await
}

pub(super) async fn chain(
    State(service): ServiceState,
    query: QueryResult<SessionKey>,
) -> ApiResult<Json<Chain>> {
    let key = parse_query(query)?;
    let is_offered = key.is_server_session() && !key.name.contains('\0');
    let task = move |admin: &Admin| if is_offered { admin.journal.chain(&key) } else { Ok(None) };
    service
        .workers
        .run(task)
        .await?
        .map(Json)
        .ok_or_else(|| ApiError::not_found("there is no such session"))
}

pub(super) async fn blob(
    State(service): ServiceState,
    Path(digest): Path<String>,
) -> ApiResult<Vec<u8>> {
    validate_identifier("digest", &digest)?;
    let content = service.workers.run(move |admin| admin.journal.blob(&digest)).await?;
    content.ok_or_else(|| ApiError::not_found("there is no such blob"))
}
