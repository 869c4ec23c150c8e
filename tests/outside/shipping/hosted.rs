//! Against a stand-in for the hosted registries, which hand out tokens and list signatures themselves.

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

use super::registry::name_bundle;
use super::{build_bundle, is_banned, write_key};
use crate::world::World;

/// `dev:sesame`
const PASSWORD: &str = "ZGV2OnNlc2FtZQ==";
const REPOSITORY: &str = "/v2/team/acme/";

/// By their paths in the repository.
type Files = Arc<Mutex<BTreeMap<String, Bytes>>>;

struct Hosted {
    host: String,
    files: Files,
}

impl Hosted {
    fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let hosted =
            Self { host: listener.local_addr().unwrap().to_string(), files: Files::default() };
        let router = Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::disable())
            .with_state(hosted.files.clone());
        thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        hosted
    }

    fn oci(&self, tag: &str) -> String {
        format!("oci://{}/team/acme:{tag}", self.host)
    }

    fn publish(&self, world: &World, version: &str, program: &str) {
        write_key(world, "acme", 1);
        world.write(
            "../.docker/config.json",
            json!({"auths": {&self.host: {"auth": PASSWORD}}}).to_string(),
        );
        world.succeed(&[
            "push",
            &build_bundle(world, version, program),
            &self.oci(version),
            "--key",
            "acme.key",
        ]);
    }
}

/// Anyone gets a token to read, and only the password gets one to write.
async fn answer(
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
            let manifests: Vec<_> = files.iter().filter_map(referrer).collect();
            json!({"schemaVersion": 2, "manifests": manifests}).to_string().into_response()
        }
        _ => files.get(path).cloned().ok_or(StatusCode::NOT_FOUND).into_response(),
    }
}

#[test]
fn a_login_pushes_and_anyone_pulls_with_the_signature_from_the_referrers_api() {
    let (hosted, publisher, project) = (Hosted::start(), World::new(), World::new());
    let bundle = build_bundle(&publisher, "1.0.0", "nmap");
    publisher.run(&["push", &bundle, &hosted.oci("1.0.0")]).assert_error("use `docker login`");
    hosted.publish(&publisher, "1.0.0", "nmap");
    assert!(!hosted.files.lock().unwrap().keys().any(|path| path.starts_with("manifests/sha256-")));

    project.write("acme.pub", publisher.read("acme.pub"));
    name_bundle(&project, &hosted.oci("1.0.0"));
    project.succeed(&["pull"]);
    project.succeed(&["trust"]);
    assert!(is_banned(&project, "nmap"));
}

#[test]
fn one_artifact_is_fetched_or_compared_without_a_configuration() {
    let (hosted, world) = (Hosted::start(), World::new());
    hosted.publish(&world, "1.0.0", "nmap");
    hosted.publish(&world, "1.1.0", "telnet");
    let diff = world.succeed(&["bundle", "diff", &hosted.oci("1.0.0"), &hosted.oci("1.1.0")]);
    assert!(diff.contains(r#""nmap" → "telnet""#), "{diff}");

    write_key(&world, "other", 2);
    let pull = |key| world.run(&["pull", &hosted.oci("1.1.0"), "--key", key, "--save", "fetched"]);
    pull("other.pub").assert_error("by no key that you trust");
    assert!(!world.project.join("fetched").exists());
    assert_eq!(pull("acme.pub").code, 0);
    assert_eq!(
        world.succeed(&["bundle", "diff", &hosted.oci("1.0.0"), "fetched/acme-1.1.0.tar"]),
        diff
    );
}

#[test]
fn an_artifact_past_the_limit_is_refused_before_it_is_fetched() {
    let (hosted, world) = (Hosted::start(), World::new());
    hosted.publish(&world, "1.0.0", "nmap");
    hosted.files.lock().unwrap().entry("manifests/1.0.0".to_owned()).and_modify(|raw| {
        let mut manifest: Value = serde_json::from_slice(raw).unwrap();
        manifest["layers"][0]["size"] = (512 << 20).into();
        *raw = manifest.to_string().into();
    });
    name_bundle(&world, &hosted.oci("1.0.0"));
    world.run(&["pull"]).assert_error("larger than 512 MiB");
}

#[test]
fn a_component_that_was_altered_in_the_store_is_refused_until_the_next_pull() {
    let (hosted, world) = (Hosted::start(), World::new());
    hosted.publish(&world, "1.0.0", "nmap");
    name_bundle(&world, &hosted.oci("1.0.0"));
    world.succeed(&["pull"]);
    let budget = fs::read(crate::world::repository("policies/components/budget.wasm")).unwrap();
    let stored = format!("../.local/state/fusebox/store/{}", hex::encode(Sha256::digest(&budget)));
    world.append(&stored, "!");

    world.run(&["trust"]).assert_error("has been altered");
    world.succeed(&["pull"]);
    assert_eq!(world.read(&stored), budget);
    world.succeed(&["trust"]);
}
