//! The routes that grant, list and revoke exceptions.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use fusebox_core::engine::sha256;
use fusebox_core::event::SessionContext;
use fusebox_core::pipeline::Exception;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::input::{
    ApiResult, Authorized, MAX_BODY_BYTES, ServiceState, parse_body, read_json, validate_identifier,
};
use crate::admin::Admin;
use crate::serve::error::ApiError;
use crate::serve::inbox::Approver;
use crate::serve::tokens::ApprovalRules;
use crate::store::Record;

/// Every upload reads them all.
const MAX_EXCEPTIONS: usize = 1000;
const MAX_REASON_BYTES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewException {
    rule: String,
    repository: Option<String>,
    user: Option<String>,
    reason: String,
    expires: Timestamp,
}

impl NewException {
    fn granted_by(self, approver: &str, rules: &ApprovalRules) -> ApiResult<Exception> {
        let Self { rule, repository, user, reason, expires } = self;
        validate_identifier("rule", &rule)?;
        repository
            .iter()
            .try_for_each(|repository| validate_identifier("repository", repository))?;
        user.iter().try_for_each(|user| validate_identifier("user", user))?;
        let is_rule = rule.split_once('/').is_some_and(|(policy, rule)| {
            !policy.is_empty() && !rule.is_empty() && !rule.contains('*')
        });
        for (holds, message) in [
            (is_rule, "name one rule, in the form `policy/rule`"),
            (repository.is_some() || user.is_some(), "name a repository, a user, or both"),
            (!reason.trim().is_empty(), "give a reason"),
            (reason.len() <= MAX_REASON_BYTES, "shorten the reason to 1,000 bytes"),
            (expires > Timestamp::now(), "set an expiry that is in the future"),
        ] {
            if !holds {
                return Err(ApiError::bad_request(format!("the exception is invalid; {message}")));
            }
        }
        let repository = repository.as_deref().and_then(as_remote);
        // A repeated request gets the same id, and so adds nothing.
        let id = sha256(json!([rule, repository, user, reason, approver, expires]).to_string());
        let (id, approver) = (format!("{id:.10}"), approver.to_owned());
        let excludes_approver = rules.needs_another_person(&rule);
        Ok(Exception { id, rule, repository, user, reason, approver, excludes_approver, expires })
    }
}

/// Accepts any URL of a repository, and the form that a session's context has.
fn as_remote(repository: &str) -> Option<String> {
    let mut context = SessionContext::default();
    let scheme = if repository.contains(':') { "" } else { "https://" };
    context.set_remote_url(&format!("{scheme}{repository}"));
    context.remote
}

pub(super) async fn list(State(service): ServiceState) -> ApiResult {
    let exceptions =
        service.workers.run(|admin| admin.journal.exceptions(Timestamp::now())).await?;
    Ok(Json(json!({ "exceptions": exceptions })))
}

pub(super) async fn grant(
    State(service): ServiceState,
    Extension(caller): Authorized,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<Exception>> {
    let (body, _permit) = read_json(&service, &headers, body, MAX_BODY_BYTES).await?;
    let approver = caller.name.as_deref().unwrap_or("local");
    let rules = service.approval_rules();
    let exception = parse_body::<NewException>(&body)?.granted_by(approver, &rules)?;
    let task = move |admin: &Admin| {
        let approver = Approver { admin, caller: &caller, rules: &rules };
        approver.ensure_not_own(&exception.user, [exception.rule.clone()])?;
        if admin.journal.exceptions(Timestamp::now())?.len() >= MAX_EXCEPTIONS {
            let message = format!(
                "at most {MAX_EXCEPTIONS} exceptions can be in force; revoke some, or change the bundle"
            );
            return Err(ApiError::bad_request(message).into());
        }
        admin.journal.write(|commit| {
            if commit.add_exception(&exception)? {
                commit.append(&Record::GrantException { exception: exception.clone() })?;
            }
            Ok(Json(exception.clone()))
        })
    };
    service.workers.run(task).await
}

pub(super) async fn revoke(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(id): Path<String>,
) -> ApiResult<Json<Exception>> {
    validate_identifier("id", &id)?;
    let task = move |admin: &Admin| {
        admin.journal.write(|commit| {
            let Some(exception) = commit.remove_exception(&id)? else { return Ok(None) };
            commit.append(&Record::RevokeException { id: id.clone(), by: caller.name.clone() })?;
            Ok(Some(Json(exception)))
        })
    };
    service
        .workers
        .run(task)
        .await?
        .ok_or_else(|| ApiError::not_found("there is no such exception"))
}
