//! Turns an unsuccessful HTTP status into an error.

use anyhow::bail;
use fusebox_core::text::one_line;
use reqwest::StatusCode;
use reqwest::blocking::Response;

use crate::http;

pub(super) fn ensure_success(response: Response) -> anyhow::Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = one_line(
        &String::from_utf8_lossy(&http::body(response, 64 << 10).unwrap_or_default()),
        200,
    );
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            bail!(
                "the registry denied access ({status}); \
                 check your permissions, or run `docker login`"
            )
        }
        _ => bail!("the registry responded with {status}: {body}"),
    }
}
