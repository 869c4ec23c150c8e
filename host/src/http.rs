//! Requests to registries and servers, bounded in time and size.

use std::io::Read;
use std::time::Duration;

use anyhow::ensure;
use reqwest::blocking::{Client, Response};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// `patience` is how long the other side may be silent.
pub(crate) fn client(url: &str, timeout: Duration) -> anyhow::Result<Client> {
    choose_cryptography();
    let mut builder = Client::builder()
        .user_agent(concat!("fusebox/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(timeout);
    if url.starts_with("http://") {
        // Reading the system's certificates would take longer than the request.
        builder = builder.tls_certs_only([]);
    }
    if fusebox_core::event::Connection::to(Some(url), false).loopback {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?)
}

#[expect(deprecated, reason = "the other providers need a C++ toolchain or CMake")]
pub(crate) fn choose_cryptography() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

pub(crate) fn body(response: Response, limit: u64) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    response.take(limit + 1).read_to_end(&mut body)?;
    ensure!(body.len() as u64 <= limit, "the answer is larger than {limit} bytes");
    Ok(body)
}
