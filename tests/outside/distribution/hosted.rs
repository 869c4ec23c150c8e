//! Tests against a mock of a hosted registry, which issues tokens and has the referrers API.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::registry::configure_bundle;
use super::{build_bundle, is_denied_by_bundle, write_key};
use crate::test_env::{TestEnv, repo_path};

/// The credentials `dev:sesame` in Base64.
const PASSWORD: &str = "ZGV2OnNlc2FtZQ==";
const REPOSITORY: &str = "/v2/team/acme/";

/// The registry's content, by path in the repository.
type Files = Arc<Mutex<BTreeMap<String, Bytes>>>;

/// While there is a file with this name, it is sent as `Retry-After` instead of any response. A
/// delay of 0 is sent only once.
pub(crate) const BUSY: &str = "busy";

pub(crate) struct MockRegistry {
    host: String,
    pub(crate) files: Files,
}

impl MockRegistry {
    pub(crate) fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let registry =
            Self { host: listener.local_addr().unwrap().to_string(), files: Files::default() };
        let router = Router::new()
            .fallback(handle)
            .layer(DefaultBodyLimit::disable())
            .with_state(registry.files.clone());
        thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        registry
    }

    pub(crate) fn oci(&self, tag: &str) -> String {
        format!("oci://{}/team/acme:{tag}", self.host)
    }

    pub(crate) fn publish(&self, env: &TestEnv, version: &str, program: &str) {
        write_key(env, "acme", 1);
        env.write(
            "../.docker/config.json",
            json!({"auths": {&self.host: {"auth": PASSWORD}}}).to_string(),
        );
        env.run_ok(&[
            "push",
            &build_bundle(env, version, program),
            &self.oci(version),
            "--key",
            "acme.key",
        ]);
    }
}

/// Handles a request. Any client can get a read token, but a write token needs the password.
async fn handle(
    State(files): State<Files>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let text = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let (credentials, writes) = (text(header::AUTHORIZATION), !method.is_safe());
    if uri.path() == "/token" {
        assert!(
            uri.query()
                .unwrap()
                .starts_with("service=hosted&scope=repository%3Ateam%2Facme%3Apull")
        );
        let may_write =
            credentials == format!("Basic {PASSWORD}") && uri.query().unwrap().ends_with("push");
        return json!({"token": if may_write { "writer" } else { "reader" }})
            .to_string()
            .into_response();
    }
    if credentials != "Bearer writer" && (writes || credentials != "Bearer reader") {
        let (host, actions) = (text(header::HOST), if writes { "pull,push" } else { "pull" });
        let challenge = format!(
            r#"Bearer realm="http://{host}/token",service="hosted",scope="repository:team/acme:{actions}""#
        );
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)]).into_response();
    }
    let (path, mut files) = (uri.path().strip_prefix(REPOSITORY).unwrap(), files.lock().unwrap());
    if let Some(delay) = files.get(BUSY).map(|delay| String::from_utf8_lossy(delay).into_owned()) {
        files.retain(|name, _| name != BUSY || delay != "0");
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, delay)]).into_response();
    }
    match (method, path.split_once('/').unwrap()) {
        (Method::POST, _) => {
            (StatusCode::ACCEPTED, [(header::LOCATION, format!("{REPOSITORY}blobs/uploads/1"))])
                .into_response()
        }
        (Method::PUT, (kind, _)) => {
            let name = if kind == "blobs" {
                format!("blobs/sha256:{}", hex::encode(Sha256::digest(&body)))
            } else {
                path.to_owned()
            };
            files.insert(name, body);
            StatusCode::CREATED.into_response()
        }
        (_, ("referrers", subject)) => {
            let referrer = |(name, raw): (&String, &Bytes)| {
                let (digest, manifest): (_, Value) =
                    (name.strip_prefix("manifests/")?, serde_json::from_slice(raw).ok()?);
                (manifest["subject"]["digest"] == subject).then(|| json!({"mediaType": manifest["mediaType"], "digest": digest, "size": raw.len()}))
            };
            // The first page is empty, and each later one has one entry.
            let page: usize = uri.query().map_or(0, |query| query.parse().unwrap());
            let all: Vec<_> = files.iter().filter_map(referrer).collect();
            let next = format!("<{}?{}>; rel=\"next\"", uri.path(), page + 1);
            let link = (page < all.len()).then_some([(header::LINK, next)]);
            let manifests = &all[page.saturating_sub(1)..page];
            (link, json!({"schemaVersion": 2, "manifests": manifests}).to_string()).into_response()
        }
        _ => files.get(path).cloned().ok_or(StatusCode::NOT_FOUND).into_response(),
    }
}

#[test]
fn signed_bundle_round_trips_through_the_referrers_api() {
    let (registry, publisher, project) = (MockRegistry::start(), TestEnv::new(), TestEnv::new());
    let bundle = build_bundle(&publisher, "1.0.0", "nmap");
    publisher.run(&["push", &bundle, &registry.oci("1.0.0")]).assert_error("run `docker login");
    registry.publish(&publisher, "1.0.0", "nmap");
    assert!(
        !registry.files.lock().unwrap().keys().any(|path| path.starts_with("manifests/sha256-"))
    );

    project.write("acme.pub", publisher.read("acme.pub"));
    configure_bundle(&project, &registry.oci("1.0.0"));
    project.run_ok(&["pull"]);
    project.run_ok(&["trust"]);
    assert!(is_denied_by_bundle(&project, "nmap"));
}

#[test]
fn pull_and_diff_accept_a_reference_without_a_configuration() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    registry.publish(&env, "1.1.0", "telnet");
    let diff = env.run_ok(&["bundle", "diff", &registry.oci("1.0.0"), &registry.oci("1.1.0")]);
    assert!(diff.contains(r#""nmap" → "telnet""#), "{diff}");

    write_key(&env, "other", 2);
    let pull = |key| env.run(&["pull", &registry.oci("1.1.0"), "--key", key, "--save", "fetched"]);
    pull("other.pub").assert_error("not signed by a trusted key");
    assert!(!env.project.join("fetched").exists());
    assert_eq!(pull("acme.pub").code, 0);
    assert_eq!(
        env.run_ok(&["bundle", "diff", &registry.oci("1.0.0"), "fetched/acme-1.1.0.tar"]),
        diff
    );
}

#[test]
fn denied_push_reports_an_unreadable_docker_config() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    env.write("../.docker/config.json", "{ not JSON");
    env.run(&["push", &build_bundle(&env, "1.0.0", "nmap"), &registry.oci("1.0.0")])
        .assert_error("config.json is missing or cannot be read");
}

#[test]
fn oversized_artifact_is_refused_before_download() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    registry.files.lock().unwrap().entry("manifests/1.0.0".to_owned()).and_modify(|raw| {
        let mut manifest: Value = serde_json::from_slice(raw).unwrap();
        manifest["layers"][0]["size"] = (512 << 20).into();
        *raw = manifest.to_string().into();
    });
    configure_bundle(&env, &registry.oci("1.0.0"));
    env.run(&["pull"]).assert_error("larger than 512 MiB");
}

#[test]
fn altered_stored_component_is_refused_until_the_next_pull() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    configure_bundle(&env, &registry.oci("1.0.0"));
    env.run_ok(&["pull"]);
    let budget = fs::read(repo_path("policies/components/budget.wasm")).unwrap();
    let stored = format!("../.local/state/fusebox/store/{}", hex::encode(Sha256::digest(&budget)));
    env.append(&stored, "!");

    env.run(&["trust"]).assert_error("has been modified");
    env.run_ok(&["pull"]);
    assert_eq!(env.read(&stored), budget);
    env.run_ok(&["trust"]);
}

#[test]
fn busy_registry_is_tried_again_unless_the_delay_is_long() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    configure_bundle(&env, &registry.oci("1.0.0"));
    registry.files.lock().unwrap().insert(BUSY.into(), "600".into());
    env.run(&["pull"]).assert_error("a pause of 600 seconds");
    registry.files.lock().unwrap().insert(BUSY.into(), "0".into());
    env.run_ok(&["pull"]);
}

#[test]
fn remote_artifact_is_inspected_without_installing_it() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    let reference = registry.oci("1.0.0");
    let text = env.run_ok(&["policy", "inspect", &reference]);
    for part in [
        "which is not trusted",
        "Would be refused",
        "[policy.budget]",
        "ledger",
        "fusebox:policy/events",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let json = env.run(&["policy", "inspect", "--json", &reference, "--key", "acme.pub"]).json();
    assert_eq!((&json["signers"][0]["trusted"], &json["refusal"]), (&json!(true), &Value::Null));
    assert_eq!(json["policies"]["budget"]["capabilities"][0], "ledger");
    assert!(!env.home.join(".local/state/fusebox/store").exists());
}

#[test]
fn limited_key_is_trusted_only_for_its_repositories() {
    let (registry, env) = (MockRegistry::start(), TestEnv::new());
    registry.publish(&env, "1.0.0", "nmap");
    for (repositories, code) in
        [("other/*", 1), ("team/acm", 1), ("tea*", 1), ("team/acme", 0), ("team/*", 0)]
    {
        let key =
            format!("{{key = 'acme.pub', repositories = ['{}/{repositories}']}}", registry.host);
        env.write(
            "fusebox.toml",
            format!("bundles = ['{}']\ntrust.limited_keys = [{key}]", registry.oci("1.0.0")),
        );
        assert_eq!(env.run(&["pull"]).code, code, "{repositories}");
    }
}
