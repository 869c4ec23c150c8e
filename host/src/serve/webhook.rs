//! Announces a question to a chat tool, signed as the Standard Webhooks specification describes.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fusebox_core::text::{Escaped, one_line};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::blocking::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

use crate::journal::Delivery;
use crate::store::Question;

const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_BYTES: usize = 24;
const MAX_LINE_CHARS: usize = 300;
const MAX_FINDINGS: usize = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Webhook {
    pub(super) url: String,
    secret: String,
}

impl Webhook {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let url = reqwest::Url::parse(&self.url).ok();
        ensure!(
            url.is_some_and(|url| url.scheme().starts_with("http")),
            "`webhook.url` is not an HTTP URL"
        );
        self.key().map(drop)
    }

    pub(super) fn request(
        &self,
        client: &Client,
        delivery: &Delivery,
    ) -> anyhow::Result<RequestBuilder> {
        // The database can reuse an id, but not in the same millisecond.
        let id = format!("msg_{}_{}", delivery.created.as_millisecond(), delivery.id);
        let time = Timestamp::now().as_second();
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.key()?)?;
        mac.update(format!("{id}.{time}.{}", delivery.body).as_bytes());
        Ok(client
            .post(&self.url)
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header(
                "webhook-signature",
                format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes())),
            )
            .body(delivery.body.clone()))
    }

    fn key(&self) -> anyhow::Result<Vec<u8>> {
        let key = STANDARD.decode(self.secret.trim_start_matches(SECRET_PREFIX)).ok();
        key.filter(|key| key.len() >= MIN_SECRET_BYTES).with_context(|| {
            format!("`webhook.secret` must be at least {MIN_SECRET_BYTES} bytes in Base64; generate one with `openssl rand -base64 32`")
        })
    }
}

/// Returns the body. Chat tools show its `text`, and programs read its `data`.
pub(super) fn message(question: &Question) -> String {
    let Question { code, findings, call, .. } = question;
    let findings = findings.iter().take(MAX_FINDINGS);
    let findings = findings.map(|own| format!("{}: {}", own.name(), own.message_with_context()));
    let lines = [question.asker()].into_iter().chain(findings).chain(call.clone());
    let lines: Vec<_> = lines.map(|line| as_plain_text(&line)).collect();
    let text = format!(
        "An agent is waiting for approval.\n```\n{}\nfusebox fleet approve {}\n```",
        lines.join("\n"),
        as_plain_text(code)
    );
    json!({ "type": "approval.requested", "timestamp": question.asked, "text": text, "data": question })
        .to_string()
}

/// Keeps an agent's text from leaving the code block, or from becoming a link or a mention.
fn as_plain_text(text: &str) -> String {
    let line = Escaped(one_line(text, MAX_LINE_CHARS)).to_string();
    line.replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
