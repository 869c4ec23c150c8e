//! An HTTP server that stands in for a chat tool, an identity provider or a store of logs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};

#[derive(Default)]
pub(super) struct Exchanges {
    /// The body to answer with, by path.
    pub(super) pages: BTreeMap<String, String>,
    /// The number of requests that are still to be answered with an error.
    pub(super) failures: usize,
    pub(super) received: Vec<(HeaderMap, Bytes)>,
}

pub(super) struct Receiver {
    pub(super) url: String,
    exchanges: Arc<Mutex<Exchanges>>,
}

impl Receiver {
    pub(super) fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let exchanges = Arc::<Mutex<Exchanges>>::default();
        let router = Router::new().fallback(handle).with_state(Arc::clone(&exchanges));
        thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        Self { url, exchanges }
    }

    pub(super) fn exchanges(&self) -> MutexGuard<'_, Exchanges> {
        self.exchanges.lock().unwrap()
    }
}

async fn handle(
    State(exchanges): State<Arc<Mutex<Exchanges>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<String, StatusCode> {
    let mut exchanges = exchanges.lock().unwrap();
    if exchanges.failures > 0 {
        exchanges.failures -= 1;
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    exchanges.received.push((headers, body));
    Ok(exchanges.pages.get(uri.path()).cloned().unwrap_or_default())
}
