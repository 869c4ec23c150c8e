//! The server works with a real OpenTelemetry collector, and behind a real connection pooler.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{fs, thread};

use serde_json::json;

use super::helpers::{Organization, REQUIRED_RULES};
use super::receiver::Receiver;
use crate::server::AGENT_TOKEN;
use crate::server::postgres::Postgres;
use crate::server::process::send_ok;
use crate::services::{Service, find_program, free_port, wait_until};

#[test]
#[ignore = "needs the collector Rotel; use tests/peers.sh"]
fn every_decision_reaches_a_collector_that_starts_late() {
    let (store, port) = (Receiver::start(), free_port());
    let organization = Organization::with("", &["--otlp", &format!("http://127.0.0.1:{port}")]);
    let machine = organization.machine("a", REQUIRED_RULES);
    machine.client().prompt("private-prompt");
    machine.refusal("nmap");
    machine.sync();
    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "echo served"}});
    send_ok(organization.server.event_request("job", 1, &call).bearer_auth(AGENT_TOKEN));

    // The collector decodes the JSON, and passes the records on as compressed Protocol Buffers.
    let mut collector = organization.env.program(find_program("rotel-agent"));
    collector.args(["start", "--otlp-exporter-protocol=http"]);
    collector.args([
        "--otlp-exporter-endpoint",
        &store.url,
        "--otlp-http-endpoint",
        &format!("127.0.0.1:{port}"),
    ]);
    collector.args(["--otlp-grpc-endpoint", &format!("127.0.0.1:{}", free_port())]);
    let _collector = Service::start(&mut collector, port);
    let stored = || -> String {
        let bodies = store
            .exchanges()
            .received
            .iter()
            .flat_map(|(_, body)| body.clone())
            .collect::<Vec<_>>();
        organization.env.write("logs.gz", bodies);
        let mut unzip = organization.env.program(find_program("gzip"));
        String::from_utf8_lossy(&unzip.args(["-dc", "logs.gz"]).output().unwrap().stdout)
            .into_owned()
    };
    let decisions = organization.json("audit")["decisions"].take();
    wait_until("every decision has arrived", || {
        stored().matches("log.record.uid").count() == decisions
    });
    for part in ["acme/scan: not at Acme", "a@example.com", "echo served"] {
        assert!(stored().contains(part), "{part}");
    }
    assert!(!stored().contains("private-prompt") && !stored().contains("stringValue"));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer; use tests/peers.sh"]
fn transaction_pooling_loses_and_repeats_nothing() {
    let (postgres, port, directory) =
        (Postgres::start(), free_port(), tempfile::tempdir().unwrap());
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o755)).unwrap();
    let target = postgres.url().rsplit(':').next().unwrap().replace("/postgres", "");
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={target} user=fusebox\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n\
         server_round_robin = 1\nserver_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
    );
    fs::write(directory.path().join("pgbouncer.ini"), settings).unwrap();
    let mut command = Command::new(find_program("pgbouncer"));
    command.env_clear().current_dir(&directory).arg("pgbouncer.ini");
    command.args(rustix::process::geteuid().is_root().then_some("--user=nobody"));
    let _pooler = Service::start(&mut command, port);

    let organization = Organization::with(
        "",
        &[&format!("--database=postgres://fusebox@127.0.0.1:{port}/postgres")],
    );
    let machine = organization.machine("a", REQUIRED_RULES);
    machine.refusal("nmap");
    thread::scope(|scope| {
        scope.spawn(|| machine.sync());
        for _ in 0..8 {
            scope.spawn(|| {
                for id in 0..10 {
                    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": format!("echo {id}")}});
                    send_ok(organization.server.event_request("job", id, &call).bearer_auth(AGENT_TOKEN));
                }
            });
        }
    });
    let job = organization.server.request(reqwest::Method::GET, "/v1/sessions/job");
    assert_eq!(send_ok(job.bearer_auth(crate::server::AUDITOR_TOKEN))["status"]["tool_calls"], 10);
    let audit = organization.json("audit");
    assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(2), &json!([])));
}
