//! The routes that enroll, list and revoke machines.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use fusebox_core::engine::sha256;
use serde::Deserialize;
use serde_json::json;

use super::input::{
    ApiResult, Authorized, MAX_BODY_BYTES, Pagination, QueryResult, ServiceState, page, parse_body,
    read_json, validate_identifier,
};
use crate::admin::Admin;
use crate::journal::Credential;
use crate::report::machines::MachineList;
use crate::serve::auth::MACHINE_TOKEN_PREFIX;
use crate::serve::error::ApiError;
use crate::store::Record;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewMachine {
    name: String,
    owner: Option<String>,
}

pub(super) async fn list(
    State(service): ServiceState,
    query: QueryResult<Pagination>,
) -> ApiResult<Json<MachineList>> {
    let (limit, offset) = page(query)?;
    service
        .workers
        .run(move |admin| MachineList::load(&admin.journal, limit, offset).map(Json))
        .await
}

pub(super) async fn enroll(
    State(service): ServiceState,
    Extension(caller): Authorized,
    headers: HeaderMap,
    body: Body,
) -> ApiResult {
    let (body, _permit) = read_json(&service, &headers, body, MAX_BODY_BYTES).await?;
    let NewMachine { name, owner } = parse_body(&body)?;
    validate_identifier("name", &name)?;
    owner.iter().try_for_each(|owner| validate_identifier("owner", owner))?;
    if !name.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter)) {
        return Err(ApiError::bad_request(
            "the name may contain only letters, digits, `.`, `_` and `-`",
        ));
    }
    if service.config().tokens.as_ref().is_some_and(|tokens| tokens.has_name(&name)) {
        return Err(ApiError::bad_request(
            "a token in the server's file has that name; choose another",
        ));
    }
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(anyhow::Error::from)?;
    let token = format!("{MACHINE_TOKEN_PREFIX}{}", hex::encode(random));
    let task = move |admin: &Admin| {
        let credential = Credential { machine: name.clone(), owner: owner.clone() };
        admin.journal.write(|commit| {
            let (machine, owner) = (name.clone(), commit.enroll(&credential, &sha256(&token))?);
            let reply = json!({ "name": machine, "owner": owner, "token": token });
            commit.append(&Record::Enroll { machine, owner, by: caller.name.clone() })?;
            Ok(Json(reply))
        })
    };
    service.workers.run(task).await
}

pub(super) async fn revoke(
    State(service): ServiceState,
    Extension(caller): Authorized,
    Path(name): Path<String>,
) -> ApiResult {
    validate_identifier("name", &name)?;
    let task = move |admin: &Admin| {
        admin.journal.write(|commit| {
            if !commit.revoke_machine(&name)? {
                return Ok(None);
            }
            commit.append(&Record::RevokeMachine {
                machine: name.clone(),
                by: caller.name.clone(),
            })?;
            Ok(Some(Json(json!({ "name": name, "revoked": true }))))
        })
    };
    service
        .workers
        .run(task)
        .await?
        .ok_or_else(|| ApiError::not_found("no such machine is enrolled"))
}
