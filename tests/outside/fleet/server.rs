//! A running `fusebox serve`, and a client of it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::world::World;

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) daemon: Daemon,
    client: Client,
}

impl Server {
    pub(crate) fn start(world: &World, options: &[&str]) -> Self {
        Self::of(world.command(&["serve", "--listen", "127.0.0.1:0"]).args(options))
    }

    pub(crate) fn of(command: &mut Command) -> Self {
        let mut daemon = Daemon(command.stderr(Stdio::null()).spawn().unwrap());
        let line = BufReader::new(daemon.0.stdout.as_mut().unwrap()).lines().next();
        let url = line.unwrap().unwrap().replace("Listening on ", "");
        Self { url, daemon, client: http_client() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn posting(
        &self,
        session: &str,
        id: impl std::fmt::Display,
        event: &Value,
    ) -> RequestBuilder {
        let posting = json!({"id": id.to_string(), "event": event});
        self.request(Method::POST, &format!("/v1/sessions/{session}/events")).json(&posting)
    }

    #[track_caller]
    pub(crate) fn post(&self, session: &str, id: impl std::fmt::Display, event: &Value) -> Value {
        accepted(self.posting(session, id, event))
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        accepted(self.request(Method::GET, path))
    }

    #[track_caller]
    pub(crate) fn order(&self, path: &str) -> Value {
        accepted(self.request(Method::POST, path))
    }
}

#[expect(deprecated, reason = "it is the provider that the host uses")]
pub(crate) fn http_client() -> Client {
    rustls::crypto::ring::default_provider().install_default().ok();
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

pub(crate) fn outcome(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

#[track_caller]
pub(crate) fn accepted(request: RequestBuilder) -> Value {
    let (status, body) = outcome(request);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}
