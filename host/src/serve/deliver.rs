//! Sends the queued messages, each at least once. Every replica takes part.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::CONTENT_TYPE;

use super::log::log;
use super::service::Service;
use crate::admin::Admin;
use crate::http;
use crate::journal::{Delivery, Destination, Journal};

const TIMEOUT: Duration = Duration::from_secs(10);
/// If a replica dies while it sends, another one takes over after this long.
const LEASE: SignedDuration = SignedDuration::from_secs(30);
const IDLE_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: SignedDuration = SignedDuration::from_mins(5);
/// A message is dropped after this long, so that a destination that is gone cannot fill the database.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(72);
const MESSAGES_PER_EXPORT: i64 = 16;

struct Sender {
    service: Arc<Service>,
    destination: Destination,
    journal: Option<Journal>,
    /// The client for the current URL, which a reload can change.
    client: Option<(String, Client)>,
    /// The last failure that was logged, so that an outage is logged once.
    failure: Option<String>,
}

pub(super) fn start(service: &Arc<Service>) {
    for destination in [Destination::Webhook, Destination::Collector] {
        let service = Arc::clone(service);
        thread::spawn(move || {
            Sender { service, destination, journal: None, client: None, failure: None }.run()
        });
    }
}

impl Sender {
    fn run(&mut self) -> ! {
        loop {
            match self.send_next() {
                Ok(true) => self.failure = None,
                Ok(false) => thread::sleep(IDLE_DELAY),
                Err(error) => {
                    let failure = format!("Cannot deliver to the {}: {error:#}", self.destination);
                    if self.failure.as_ref() != Some(&failure) {
                        log(self.failure.insert(failure));
                    }
                    thread::sleep(IDLE_DELAY);
                }
            }
        }
    }

    /// Returns `false` if there was nothing to send.
    fn send_next(&mut self) -> anyhow::Result<bool> {
        let config = self.service.config();
        let webhook = config.tokens.as_ref().and_then(|tokens| tokens.webhook.as_ref());
        let webhook = webhook.filter(|_| self.destination == Destination::Webhook);
        let collector =
            self.service.collector.clone().filter(|_| self.destination == Destination::Collector);
        let (url, limit) = match (webhook, &collector) {
            (Some(webhook), _) => (&webhook.url, 1),
            (_, Some(collector)) => (&collector.url, MESSAGES_PER_EXPORT),
            (None, None) => return Ok(false),
        };
        // After an error, the connection is not put back, so the next attempt opens a new one.
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => Admin::connect(self.service.options.database.as_deref())?.journal,
        };
        let claimed = journal.claim_deliveries(self.destination, limit, LEASE)?;
        let request = match (claimed.first(), webhook, &collector) {
            (Some(first), Some(webhook), _) => webhook.request(self.client_for(url)?, first)?,
            (Some(_), _, Some(collector)) => collector.request(self.client_for(url)?, &claimed),
            _ => {
                self.journal = Some(journal);
                return Ok(false);
            }
        };
        let sent = request.header(CONTENT_TYPE, "application/json").send();
        // The URL of a chat tool's webhook is a secret.
        let failure =
            sent.and_then(Response::error_for_status).err().map(reqwest::Error::without_url);
        self.settle(&journal, &claimed, failure.as_ref())?;
        self.journal = Some(journal);
        failure.map_or(Ok(true), |error| Err(error.into()))
    }

    fn settle(
        &self,
        journal: &Journal,
        claimed: &[Delivery],
        failure: Option<&reqwest::Error>,
    ) -> anyhow::Result<()> {
        let is_rejected = failure.and_then(reqwest::Error::status).is_some_and(|status| {
            [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE].contains(&status)
        });
        let now = Timestamp::now();
        journal.write(|commit| {
            claimed.iter().try_for_each(|&Delivery { id, created, .. }| {
                let age = now.duration_since(created);
                if failure.is_some() {
                    if !is_rejected && age < MAX_AGE {
                        return commit.postpone_delivery(id, now + (age / 2).min(MAX_RETRY_DELAY));
                    }
                    log(&format!(
                        "Dropped a message of {created:.0} for the {}.",
                        self.destination
                    ));
                }
                commit.remove_delivery(id)
            })
        })
    }

    fn client_for(&mut self, url: &str) -> anyhow::Result<&Client> {
        let current = match self.client.take().filter(|(own, _)| own == url) {
            Some(current) => current,
            None => (url.to_owned(), http::client(url, TIMEOUT)?),
        };
        Ok(&self.client.insert(current).1)
    }
}
