//! The routes of the inbox.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use serde_json::json;

use super::input::{
    ApiResult, Authorized, Pagination, QueryResult, ServiceState, page, validate_identifier,
};
use crate::admin::Admin;
use crate::remote::upload::Choice;
use crate::serve::inbox::Approver;
use crate::store::Question;

pub(super) async fn list(
    State(service): ServiceState,
    query: QueryResult<Pagination>,
) -> ApiResult {
    let (limit, offset) = page(query)?;
    let task = move |admin: &Admin| {
        let open = admin.journal.open_questions::<Question>(limit, offset)?;
        let questions: Vec<_> = open.into_iter().map(|(_, question)| question).collect();
        Ok(Json(json!({ "approvals": questions })))
    };
    service.workers.run(task).await
}

pub(super) async fn approve(
    service: ServiceState,
    caller: Authorized,
    code: Path<String>,
) -> ApiResult {
    answer(service, caller, code, Choice::Approve).await
}

pub(super) async fn approve_for_session(
    service: ServiceState,
    caller: Authorized,
    code: Path<String>,
) -> ApiResult {
    answer(service, caller, code, Choice::ApproveForSession).await
}

pub(super) async fn refuse(
    service: ServiceState,
    caller: Authorized,
    code: Path<String>,
) -> ApiResult {
    answer(service, caller, code, Choice::Refuse).await
}

async fn answer(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(code): Path<String>,
    choice: Choice,
) -> ApiResult {
    validate_identifier("code", &code)?;
    let rules = service.approval_rules();
    let task = move |admin: &Admin| {
        let approver = Approver { admin, caller: &caller, rules: &rules };
        let Question { session, mut findings, .. } = approver.answer(&code, choice, None)?;
        if choice == Choice::ApproveForSession {
            for finding in &mut findings {
                finding.once = false;
            }
        }
        Ok(Json(json!({ "session": session.name, "findings": findings })))
    };
    service.workers.run(task).await
}
