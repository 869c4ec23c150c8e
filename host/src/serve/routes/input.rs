//! Reads and checks what a request carries.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::{Extension, Json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use crate::serve::caller::Caller;
use crate::serve::error::ApiError;
use crate::serve::service::Service;

pub(super) const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// A machine can be on a slow link, so an upload also gets the time that its size needs at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 128 << 10;
const MAX_IDENTIFIER_BYTES: usize = 200;
const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

pub(super) type ServiceState = State<Arc<Service>>;
pub(super) type Authorized = Extension<Caller>;
pub(super) type ApiResult<T = Json<Value>> = Result<T, ApiError>;
pub(super) type QueryResult<T> = Result<Query<T>, QueryRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pagination {
    limit: Option<u32>,
    offset: Option<u32>,
}

/// Returns the limit and the offset.
pub(super) fn page(query: QueryResult<Pagination>) -> ApiResult<(u32, u32)> {
    let Pagination { limit, offset } = parse_query(query)?;
    Ok((limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE), offset.unwrap_or(0)))
}

pub(super) fn parse_query<T>(query: QueryResult<T>) -> ApiResult<T> {
    query.map(|Query(own)| own).map_err(|error| ApiError::bad_request(error.body_text()))
}

pub(super) fn parse_body<T: DeserializeOwned>(body: &[u8]) -> ApiResult<T> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::bad_request(format!(
            "the request body is invalid: {error}; see /openapi.json for its format"
        ))
    })
}

pub(super) async fn read_json<'a>(
    service: &'a Service,
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> ApiResult<(Bytes, SemaphorePermit<'a>)> {
    let kind = headers.get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        return Err(ApiError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the request body must be JSON; send `Content-Type: application/json`",
        ));
    }
    read_body(service, headers, body, limit).await
}

/// The permit reserves the body's share of the memory for all requests.
pub(super) async fn read_body<'a>(
    service: &'a Service,
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> ApiResult<(Bytes, SemaphorePermit<'a>)> {
    let too_large = || {
        let message = format!(
            "the request body is incomplete, or larger than {} MiB; send a complete one within that limit",
            limit >> 20
        );
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let length = headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    let size = length.and_then(|size| size.parse().ok()).unwrap_or(limit);
    let permits = u32::try_from(size).ok().filter(|_| size <= limit).ok_or_else(too_large)?;
    let permit = service.body_budget.try_acquire_many(permits).map_err(|_| {
        ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many large requests are in progress; try again",
        )
    })?;
    let transfer = if limit > MAX_BODY_BYTES { size / MIN_UPLOAD_BYTES_PER_SECOND } else { 0 };
    match timeout(BODY_TIMEOUT + Duration::from_secs(transfer as u64), to_bytes(body, limit)).await
    {
        Ok(body) => Ok((body.map_err(|_| too_large())?, permit)),
        Err(_) => Err(ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request body did not arrive in time; send the request again",
        )),
    }
}

/// Checks an identifier that the caller chose. `label` names it in the error message.
pub(super) fn validate_identifier(label: &str, value: &str) -> ApiResult<()> {
    if (1..=MAX_IDENTIFIER_BYTES).contains(&value.len()) && !value.contains(char::is_control) {
        return Ok(());
    }
    Err(ApiError::bad_request(format!(
        "the {label} must be 1 to {MAX_IDENTIFIER_BYTES} bytes long, with no control characters"
    )))
}
