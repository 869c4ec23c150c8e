//! Lists the routes by the permission that they need.

use std::sync::Arc;

use axum::http::header;
use axum::routing::{get, post, put};
use axum::{Router, middleware};

use super::{approvals, audit, exceptions, machines, operations, sessions, uploads};
use crate::serve::auth;
use crate::serve::caller::Permission;
use crate::serve::error::ApiError;
use crate::serve::service::Service;

pub(in crate::serve) fn router(service: &Arc<Service>) -> Router {
    let post_routes = Router::new()
        .route("/v1/sessions/{session}/events", post(sessions::post_event))
        .route("/v1/uploads", post(uploads::post_records))
        .route("/v1/blobs/{digest}", put(uploads::put_blob));
    let read_routes = Router::new()
        .route("/v1/sessions", get(sessions::list))
        .route("/v1/sessions/{session}", get(sessions::show))
        .route("/v1/sessions/{session}/report", get(sessions::show_report))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/exceptions", get(exceptions::list))
        .route("/v1/machines", get(machines::list))
        .route("/v1/audit", get(audit::overview))
        .route("/v1/audit/chain", get(audit::chain))
        .route("/v1/blobs/{digest}", get(audit::blob))
        .route("/metrics", get(operations::metrics));
    let approve_routes = Router::new()
        .route("/v1/sessions/{session}/stop", post(sessions::stop))
        .route("/v1/sessions/{session}/resume", post(sessions::resume))
        .route("/v1/approvals/{code}", post(approvals::approve))
        .route("/v1/approvals/{code}/session", post(approvals::approve_for_session))
        .route("/v1/approvals/{code}/refuse", post(approvals::refuse))
        .route("/v1/exceptions", post(exceptions::grant))
        .route("/v1/exceptions/{id}/revoke", post(exceptions::revoke));
    let administer_routes = Router::new()
        .route("/v1/machines", post(machines::enroll))
        .route("/v1/machines/{name}/revoke", post(machines::revoke))
        .route("/v1/reload", post(operations::reload));

    let requiring = |permission, routes: Router<Arc<Service>>| {
        let state = (Arc::clone(service), permission);
        routes.route_layer(middleware::map_request_with_state(state, auth::require))
    };
    let description =
        ([(header::CONTENT_TYPE, "application/json")], include_str!("../openapi.json"));
    Router::new()
        .merge(requiring(Permission::Post, post_routes))
        .merge(requiring(Permission::Read, read_routes))
        .merge(requiring(Permission::Approve, approve_routes))
        .merge(requiring(Permission::Administer, administer_routes))
        .route("/health", get(operations::health))
        .route("/openapi.json", get(description))
        .fallback(async || ApiError::not_found("there is no such route; see /openapi.json"))
        .with_state(Arc::clone(service))
}
