//! The routes with which a machine uploads its journal.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use fusebox_core::engine::sha256;
use serde_json::json;

use super::input::{
    ApiResult, Authorized, ServiceState, parse_body, read_body, read_json, validate_identifier,
};
use crate::admin::Admin;
use crate::remote::upload::{MAX_UPLOAD_BYTES, Upload, UploadReply};
use crate::serve::collect::Batch;
use crate::serve::error::ApiError;
use crate::serve::log::log;

const MAX_STATUS_BYTES: usize = 16 << 10;

pub(super) async fn post_records(
    State(service): ServiceState,
    Extension(caller): Authorized,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<UploadReply>> {
    let (body, _permit) = read_json(&service, &headers, body, MAX_UPLOAD_BYTES).await?;
    let shared = Arc::clone(&service);
    let task = move |admin: &Admin| {
        let upload: Upload = parse_body(&body)?;
        validate(&upload, caller.name.is_none())?;
        let (reply, decisions, flags) =
            Batch::collect(&admin.journal, &caller, &upload, shared.outgoing())?;
        shared.metrics.record_upload(decisions, &flags);
        let machine = caller.name.as_deref().unwrap_or(&upload.status.hostname);
        for flag in &flags {
            log(&format!("Flagged {machine}: {}.", flag.detail));
        }
        Ok(Json(reply))
    };
    service.workers.run(task).await
}

fn validate(upload: &Upload, is_named_by_host: bool) -> anyhow::Result<()> {
    let is_hex = |text: &String| {
        (1..=64).contains(&text.len()) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    if !upload.chains.iter().flat_map(|chain| &chain.blobs).chain([&upload.journal]).all(is_hex) {
        return Err(
            ApiError::bad_request("`journal` and `blobs` must be hexadecimal digests").into()
        );
    }
    if serde_json::to_vec(&upload.status)?.len() > MAX_STATUS_BYTES {
        return Err(ApiError::bad_request("`status` must be at most 16 KiB").into());
    }
    if is_named_by_host {
        validate_identifier("host name", &upload.status.hostname)?;
    }
    Ok(())
}

pub(super) async fn put_blob(
    State(service): ServiceState,
    Path(digest): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult {
    let (content, _permit) = read_body(&service, &headers, body, MAX_UPLOAD_BYTES).await?;
    let task = move |admin: &Admin| {
        if sha256(&content) != digest {
            return Err(ApiError::bad_request("the content does not match its digest").into());
        }
        admin.journal.write(|commit| commit.insert_blob(&digest, &content))?;
        Ok(Json(json!({ "digest": digest })))
    };
    service.workers.run(task).await
}
