//! Tests for registries that are down, stall, send too much data, or close the connection early.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use super::registry::{Registry, configure_bundle};
use super::write_key;
use crate::services::{Service, free_port};
use crate::test_env::{TestEnv, spawn};

/// Configures the project to pull from a server that passes each connection to `serve`.
fn use_fake_registry(env: &TestEnv, serve: impl Fn(TcpStream) + Clone + Send + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    configure_bundle(env, &format!("oci://{}/team/acme:1.0.0", listener.local_addr().unwrap()));
    thread::spawn(move || {
        for stream in listener.incoming() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream.unwrap()));
        }
    });
}

/// Returns a handler that sends `head`, followed by unlimited data if `endless` is set.
fn respond_with(head: &'static str, endless: bool) -> impl Fn(TcpStream) + Clone {
    move |mut stream| {
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(head.as_bytes()).ok();
        while endless && stream.write_all(&[b' '; 4096]).is_ok() {}
        io::copy(&mut stream, &mut io::sink()).ok();
    }
}

#[test]
fn pull_writes_no_lock_when_the_registry_fails() {
    let env = TestEnv::new();
    write_key(&env, "acme", 1);
    configure_bundle(&env, &format!("oci://127.0.0.1:{}/team/acme:1.0.0", free_port()));
    env.run(&["pull"]).assert_error("did not respond");
    for (head, endless, cause) in [
        ("", false, "timed out"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", false, "the download was interrupted"),
        ("HTTP/1.1 200 OK\r\n\r\n", true, "sent more than"),
        ("HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\n\x1b[2J", false, "responded with 500"),
    ] {
        use_fake_registry(&env, respond_with(head, endless));
        let output = env.run(&["pull", "--timeout", "2s"]);
        output.assert_error(cause);
        assert!(!output.stderr.contains('\x1b') && !env.project.join("fusebox.lock").exists());
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn pull_succeeds_after_an_interrupted_pull() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    registry.publish(&env, "1.0.0", "1.0.0", "nmap");
    let (reached, halfway) = mpsc::channel();
    for hangs in [true, false] {
        let (host, reached) = (registry.host.clone(), reached.clone());
        use_fake_registry(&env, move |mut client| {
            let upstream = TcpStream::connect(&host).unwrap();
            let (mut requests, mut forwarded) =
                (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut requests, &mut forwarded));
            io::copy(&mut upstream.take(50_000), &mut client).ok();
            reached.send(()).unwrap();
            if !hangs {
                client.shutdown(Shutdown::Both).ok();
            }
        });
        if hangs {
            let _killed = Service(spawn(&mut env.command(&["pull"]), ""));
            halfway.recv().unwrap();
        } else {
            env.run(&["pull"]).assert_error("the download was interrupted");
        }
        env.run(&["trust"]).assert_error("does not pin this reference");
    }
    configure_bundle(&env, &registry.oci("acme:1.0.0"));
    env.run_ok(&["pull"]);
    env.run_ok(&["trust"]);
}
