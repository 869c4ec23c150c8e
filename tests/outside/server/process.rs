//! A running `fusebox serve` process, with an HTTP client for it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::services::Service;
use crate::test_env::TestEnv;

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) service: Service,
    client: Client,
}

impl Server {
    pub(crate) fn start(env: &TestEnv, options: &[&str]) -> Self {
        Self::from_command(env.command(&["serve", "--listen", "127.0.0.1:0"]).args(options))
    }

    pub(crate) fn from_command(command: &mut Command) -> Self {
        let mut service = Service(command.stderr(Stdio::null()).spawn().unwrap());
        let line = BufReader::new(service.0.stdout.as_mut().unwrap()).lines().next();
        let url = line.unwrap().unwrap().replace("Listening on ", "");
        Self { url, service, client: http_client() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn event_request(
        &self,
        session: &str,
        id: impl std::fmt::Display,
        event: &Value,
    ) -> RequestBuilder {
        let body = json!({"id": id.to_string(), "event": event});
        self.request(Method::POST, &format!("/v1/sessions/{session}/events")).json(&body)
    }

    #[track_caller]
    pub(crate) fn post(&self, session: &str, id: impl std::fmt::Display, event: &Value) -> Value {
        send_ok(self.event_request(session, id, event))
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        send_ok(self.request(Method::GET, path))
    }

    #[track_caller]
    pub(crate) fn post_admin(&self, path: &str) -> Value {
        send_ok(self.request(Method::POST, path))
    }
}

/// A client for the routes of the dashboard.
pub(crate) struct Dashboard {
    pub(crate) server: Server,
    pub(crate) key: String,
    pub(crate) secret: String,
}

impl Dashboard {
    /// Starts `fusebox ui`.
    pub(crate) fn local(env: &TestEnv) -> Self {
        let mut service =
            Service(env.command(&["ui", "--port", "0"]).stderr(Stdio::null()).spawn().unwrap());
        let mut lines = BufReader::new(service.0.stdout.as_mut().unwrap()).lines();
        let [link, secret] =
            [(); 2].map(|()| lines.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_owned());
        let (url, key) = link.split_once("/#key=").unwrap();
        let server = Server { url: url.to_owned(), service, client: http_client() };
        Self { server, key: key.to_owned(), secret }
    }

    pub(crate) fn of(server: Server, token: &str) -> Self {
        Self { server, key: token.to_owned(), secret: token.to_owned() }
    }

    pub(crate) fn request(&self, method: Method, route: &str, token: &str) -> RequestBuilder {
        self.server.request(method, &format!("/ui/api/{route}")).bearer_auth(token)
    }

    #[track_caller]
    pub(crate) fn get(&self, route: &str) -> Value {
        send_ok(self.request(Method::GET, route, &self.key))
    }

    #[track_caller]
    pub(crate) fn act(&self, route: &str, action: &Value) -> Value {
        send_ok(self.request(Method::POST, route, &self.secret).json(action))
    }
}

#[expect(deprecated, reason = "the host uses the same provider")]
pub(crate) fn http_client() -> Client {
    rustls::crypto::ring::default_provider().install_default().ok();
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Sends a request, and returns the status code and body of the response.
pub(crate) fn send_request(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

/// Sends a request that must succeed, and returns its JSON response.
#[track_caller]
pub(crate) fn send_ok(request: RequestBuilder) -> Value {
    let (status, body) = send_request(request);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}
