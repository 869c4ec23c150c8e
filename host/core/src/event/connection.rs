//! The network connections that a tool call would make.

use serde::{Deserialize, Serialize};

use super::is_default;

/// A network connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Connection {
    /// The host's name, or `None` if it is unknown.
    pub host: Option<String>,
    /// Whether the connection is to this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub loopback: bool,
    /// Whether the connection uploads or changes something, instead of only fetching.
    #[serde(skip_serializing_if = "is_default")]
    pub sends: bool,
}

impl Connection {
    /// Creates a connection to `address`, or to an unknown host if that is `None`.
    ///
    /// `address` is a URL, or a host with an optional user and port. A `*` marks an unknown part.
    pub fn to(address: Option<&str>, sends: bool) -> Self {
        let host = address.and_then(|address| {
            let authority = address
                .split_once("://")
                .map_or(address, |(_, rest)| rest)
                .split(['/', '?', '#'])
                .next()?;
            let server = authority.rsplit('@').next()?;
            let host = server
                .strip_prefix('[')
                .map_or(server.split(':').next(), |bracketed| bracketed.split(']').next())?;
            Some(if host.is_empty() { "localhost".to_owned() } else { host.to_ascii_lowercase() })
        });
        let host = host.filter(|host| !host.contains('*'));
        let is_loopback = |host: &String| {
            host.rsplit('.').next() == Some("localhost")
                || host.parse().is_ok_and(|address: std::net::IpAddr| {
                    address.is_loopback() || address.is_unspecified()
                })
        };
        Self { loopback: host.as_ref().is_some_and(is_loopback), host, sends }
    }
}
