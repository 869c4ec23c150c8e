//! A client for the OCI distribution API.
//!
//! The usual library for this API reads manifests and errors of any size, and follows a layer's
//! `urls` to other hosts. Both are unsafe if the registry is hostile.

mod client;
mod headers;
mod login;
mod status;

pub(crate) use client::Registry;
pub(crate) use headers::RetryLater;
