//! A whole rollout to twenty machines, while the registry and the server fail.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use serde_json::{Value, json};

use super::helpers::{Machine, Organization, collection_table};
use crate::distribution::registry::Registry;
use crate::distribution::{build_bundle, write_key};
use crate::server::AUDITOR_TOKEN;
use crate::server::postgres::Postgres;
use crate::server::process::Server;
use crate::services::{free_port, wait_until};
use crate::test_env::{CommandOutput, TestEnv};

const MACHINES: usize = 20;

/// Passes connections to each replica that is up in turn, and loses every seventh reply.
fn start_load_balancer(replicas: [String; 2]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (number, client) in listener.incoming().enumerate() {
            let connect = |offset| TcpStream::connect(&replicas[(number + offset) % 2]).ok();
            let Some(replica) = (0..2).find_map(connect) else { continue };
            let (client, replica) = (Arc::new(client.unwrap()), Arc::new(replica));
            let (from, to) = (Arc::clone(&client), Arc::clone(&replica));
            thread::spawn(move || {
                io::copy(&mut &*from, &mut &*to).ok();
                to.shutdown(Shutdown::Both).ok();
            });
            thread::spawn(move || {
                if number % 7 == 6 {
                    replica.peek(&mut [0]).ok();
                } else {
                    io::copy(&mut &*replica, &mut &*client).ok();
                }
                client.shutdown(Shutdown::Both).ok();
            });
        }
    });
    url
}

struct Fleet {
    machines: Vec<Machine>,
    /// The number of times that any machine has run `sync`.
    syncs: AtomicUsize,
}

impl Fleet {
    fn on_each<T: Send>(&self, step: impl Fn(&Machine) -> T + Sync) -> Vec<T> {
        thread::scope(|scope| {
            let groups = self
                .machines
                .chunks(5)
                .map(|group| scope.spawn(|| group.iter().map(&step).collect::<Vec<_>>()));
            groups.collect::<Vec<_>>().into_iter().flat_map(|group| group.join().unwrap()).collect()
        })
    }

    /// Synchronizes each machine, lets it work, and counts the machines by the version that they enforce.
    fn work(&self) -> BTreeMap<String, usize> {
        let mut versions = BTreeMap::new();
        for version in self.on_each(|machine| {
            let status = machine.run(&["sync", "--json"]).json_lines().remove(0)["machine"].take();
            self.syncs.fetch_add(1, Ordering::Relaxed);
            machine.client().prompt("Go on.");
            let version = status["version"].as_str().unwrap().to_owned();
            let denied = ["nmap", "telnet"].map(|program| machine.refusal(program).is_some());
            assert_eq!(denied, [version == "1.0.0", version == "2.0.0"]);
            version
        }) {
            *versions.entry(version).or_default() += 1;
        }
        versions
    }

    #[track_caller]
    fn assert_all_enforce(&self, version: &str) {
        assert_eq!(self.work(), [(version.to_owned(), MACHINES)].into());
    }
}

#[test]
#[ignore = "needs PostgreSQL and docker-registry; use tests/peers.sh"]
fn rollout_loses_no_decision_while_the_registry_and_the_server_fail() {
    let (postgres, publisher) = (Postgres::start(), TestEnv::new());
    let (mut registry, database) =
        (Registry::start(&publisher), format!("--database={}", postgres.url()));
    let channel = registry.oci("acme:stable");
    write_key(&publisher, "old", 1);
    write_key(&publisher, "new", 2);
    for (version, program) in [("1.0.0", "nmap"), ("2.0.0", "telnet")] {
        let bundle = build_bundle(&publisher, version, program);
        publisher.run_ok(&["sign", &bundle, "--key", "new.key"]);
        publisher.run_ok(&[
            "push",
            &bundle,
            &registry.oci(&format!("acme:{version}")),
            "--key",
            "old.key",
        ]);
    }
    let publish = |text: &str, options: &str| {
        publisher.write("channel.toml", format!("channel = '{channel}'\n{text}"));
        let mut command = publisher.command(&["channel", "publish"]);
        let output = CommandOutput::capture(command.args(options.split(' ')), "");
        assert_eq!(output.code, 0, "{output:#?}");
    };

    // The administrator has a replica of their own, which never fails.
    let organization = Organization::with("", &[&database]);
    let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let start = |index: usize| {
        let arguments =
            ["serve", "--tokens", "tokens.toml", &database, "--listen", &addresses[index]];
        Some(Server::from_command(&mut organization.env.command(&arguments)))
    };
    let (mut replicas, url) = ([start(0), start(1)], start_load_balancer(addresses.clone()));
    let machine = |number| {
        let machine = Machine::new(&format!(
            "trust.keys = ['old.pub']\nchannel.reference = '{channel}'\n{}",
            collection_table(&url)
        ));
        machine.write("../etc/old.pub", publisher.read("old.pub"));
        machine.write(
            "../etc/token",
            organization.json(&format!("fleet enroll laptop-{number}"))["token"].as_str().unwrap(),
        );
        machine
    };
    let fleet =
        Fleet { machines: (0..MACHINES).map(machine).collect(), syncs: AtomicUsize::new(0) };

    publish("version = '1.0.0'", "--key=old.key");
    fleet.assert_all_enforce("1.0.0");

    // Half of the machines get the next version, and a replica dies in the middle of their uploads.
    publish("version = '1.0.0'\ntrial = {version = '2.0.0', percent = 50}", "--key=old.key");
    thread::scope(|scope| {
        let working = scope.spawn(|| fleet.work());
        wait_until("some have uploaded", || fleet.syncs.load(Ordering::Relaxed) > MACHINES + 5);
        replicas[0] = None;
        assert_eq!(working.join().unwrap().len(), 2);
    });

    // The promotion goes out while the server is down.
    replicas[1] = None;
    publish("version = '2.0.0'", "--key=old.key");
    fleet.assert_all_enforce("2.0.0");

    // The rollback waits while the registry is down.
    replicas = [start(0), start(1)];
    let rolled_back = "version = '1.0.0'\nrollback_from = '2.0.0'\nkeys = ['new.pub']\nrevoked_keys = ['old.pub']";
    publish(rolled_back, "--key=old.key --key=new.key");
    registry.kill();
    fleet.assert_all_enforce("2.0.0");
    let problems = |text| {
        let machines = organization.json("fleet machines")["machines"].take();
        let has_problem =
            |machine: &&Value| machine["problem"].as_str().is_some_and(|own| own.contains(text));
        machines.as_array().unwrap().iter().filter(has_problem).count()
    };
    assert_eq!(problems("did not respond"), MACHINES);
    registry.restart(&publisher);
    fleet.assert_all_enforce("1.0.0");

    // Whoever has the revoked key can no longer change anything.
    publish("version = '2.0.0'", "--key=old.key --force");
    fleet.assert_all_enforce("1.0.0");
    assert_eq!(problems("has been revoked"), MACHINES);
    publish(rolled_back, "--key=new.key --force");
    fleet.on_each(Machine::sync);
    drop(replicas);

    let mut sent = fleet.on_each(Machine::records).concat();
    let rows = postgres.client().query("SELECT body FROM records WHERE session != 0", &[]).unwrap();
    let mut stored: Vec<String> = rows.iter().map(|row| row.get(0)).collect();
    sent.sort();
    stored.sort();
    assert!(sent == stored, "{} records were made, and {} are stored", sent.len(), stored.len());
    let decisions = sent.iter().filter(|record| record.contains(r#""record":"decision""#)).count();
    let audit = organization.run_as(AUDITOR_TOKEN, "audit --json").json();
    assert_eq!(
        (&audit["decisions"], &audit["breaches"], &audit["flags"]),
        (&json!(decisions), &json!([]), &Value::Null)
    );
    assert_eq!(
        (organization.json("fleet machines")["versions"].take(), problems("")),
        (json!({"1.0.0": MACHINES}), 0)
    );
}
