//! Tests for a remote registry, which is reached over HTTPS through a proxy.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use super::registry::{Registry, configure_bundle};
use super::{build_bundle, write_key};
use crate::services::write_certificate;
use crate::test_env::{CommandOutput, TestEnv};

/// Starts a proxy and returns its URL. Every tunnel goes to `target`, so no DNS lookup happens.
fn proxy(target: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let forward = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || {
            io::copy(&mut from, &mut to).ok();
            to.shutdown(Shutdown::Write).ok();
        })
    };
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map(Result::unwrap).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let registry = TcpStream::connect(&target).unwrap();
            forward(client.try_clone().unwrap(), registry.try_clone().unwrap());
            forward(registry, client);
        }
    });
    url
}

#[test]
#[ignore = "needs docker-registry and openssl; use tests/peers.sh"]
fn https_registry_requires_a_trusted_certificate_for_its_name() {
    let env = TestEnv::new();
    let [certificate, key] = write_certificate(&env.home, "registry", "DNS:registry.test");
    let [unrelated, _] = write_certificate(&env.home, "unrelated", "DNS:registry.test");
    let registry = Registry::with_config(
        &env,
        json!({"http": {"tls": {"certificate": certificate, "key": key}}}),
    );
    let proxy = proxy(registry.host.clone());
    let run = |trusted, arguments: &[&str]| {
        let mut command = env.command(arguments);
        CommandOutput::capture(command.env("HTTPS_PROXY", &proxy).env("SSL_CERT_FILE", trusted), "")
    };

    write_key(&env, "acme", 1);
    let (bundle, reference) =
        (build_bundle(&env, "1.0.0", "nmap"), "oci://registry.test/team/acme:1.0.0");
    let pushed = run(&certificate, &["push", &bundle, reference, "--key", "acme.key"]);
    assert_eq!(pushed.code, 0, "{pushed:#?}");

    configure_bundle(&env, "oci://impostor.test/team/acme:1.0.0");
    run(&certificate, &["pull"]).assert_error("certificate");
    configure_bundle(&env, reference);
    run(&unrelated, &["pull"]).assert_error("certificate");
    let pulled = run(&certificate, &["pull"]);
    assert!(pulled.stdout.contains("acme 1.0.0"), "{pulled:#?}");
}
