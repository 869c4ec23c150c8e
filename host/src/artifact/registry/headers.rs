//! Reads the headers with which a registry asks for a delay, or links to the next page of a list.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::blocking::Response;
use reqwest::header::{LINK, RETRY_AFTER};
use reqwest::{StatusCode, Url};

/// The registry wants a longer delay than a command should wait.
#[derive(Debug, thiserror::Error)]
#[error("the registry is busy, and asks for a pause of {} seconds; try again then", .0.as_secs())]
pub(crate) struct RetryLater(pub(crate) Duration);

pub(super) fn retry_after(response: &Response) -> Option<Duration> {
    let is_busy = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];
    let header = response.headers().get(RETRY_AFTER);
    parse_delay(header.filter(|_| is_busy.contains(&response.status()))?.to_str().ok()?)
}

fn parse_delay(value: &str) -> Option<Duration> {
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let time = DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    })
}

pub(super) fn next_page(response: &Response) -> Option<Url> {
    let values = response.headers().get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    response.url().join(values.into_iter().find_map(parse_next)?).ok()
}

fn parse_next(value: &str) -> Option<&str> {
    value.split('<').filter_map(|link| link.split_once('>')).find_map(|(target, parameters)| {
        let mut relations = parameters.split_once("rel=")?.1.split([';', ',', '"', ' ']);
        relations.any(|relation| relation == "next").then_some(target)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_is_a_number_of_seconds_or_a_date() {
        assert_eq!(parse_delay("120"), Some(Duration::from_mins(2)));
        assert_eq!(parse_delay("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert!(parse_delay("Fri, 31 Dec 2100 23:59:59 GMT") > Some(Duration::from_hours(1)));
        assert_eq!(parse_delay("soon"), None);
    }

    #[test]
    fn next_page_is_found_among_other_links() {
        assert_eq!(parse_next(r#"</a>; rel="prev", </b?n=1,2>; rel="next""#), Some("/b?n=1,2"));
        assert_eq!(parse_next("</a>; rel=next"), Some("/a"));
        assert_eq!(parse_next(r#"</next>; rel="last""#), None);
    }
}
