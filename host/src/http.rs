//! Sends HTTP requests to registries and servers, with limits on time and size.

use std::io::Read;
use std::time::Duration;

use anyhow::ensure;
use fusebox_core::event::Connection;
use reqwest::blocking::{Client, Response};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns a client for `url`. `timeout` is how long to wait when the server sends no data.
pub(crate) fn client(url: &str, timeout: Duration) -> anyhow::Result<Client> {
    install_crypto_provider();
    let mut builder = Client::builder()
        .user_agent(concat!("fusebox/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(timeout);
    if url.starts_with("http://") {
        // Reading the system's certificates would take longer than the request.
        builder = builder.tls_certs_only([]);
    }
    if Connection::to(Some(url), false).loopback {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?)
}

/// Makes `ring` the default provider for TLS, unless the process already has one.
#[expect(deprecated, reason = "the other providers need a C++ toolchain or CMake")]
pub(crate) fn install_crypto_provider() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

/// Reads the body of a response, and returns an error if it is larger than `limit` bytes.
pub(crate) fn body(response: Response, limit: u64) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    response.take(limit + 1).read_to_end(&mut body)?;
    ensure!(
        body.len() as u64 <= limit,
        "the response is larger than {limit} bytes, which is the limit; \
         check that the address is correct"
    );
    Ok(body)
}
