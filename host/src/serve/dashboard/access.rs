//! Decides who may read the dashboard's data, and who may act.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use fusebox_core::engine::sha256;
use fusebox_core::event::Connection;

use crate::serve::auth::authenticate;
use crate::serve::caller::{Caller, Permission};
use crate::serve::error::ApiError;
use crate::serve::service::Service;
use crate::serve::tokens::ApprovalRules;
use crate::serve::workers::WorkerPool;

/// The process that serves the dashboard.
pub(in crate::serve) enum Host {
    Local(LocalSecrets, WorkerPool),
    Server(Arc<Service>),
}

/// Both exist only in memory and in the user's terminal.
#[derive(Clone)]
pub(in crate::serve) struct LocalSecrets {
    /// This is part of the link, which a browser stores, so it can only read.
    pub(in crate::serve) link_key: String,
    pub(in crate::serve) action_secret: String,
}

#[derive(Clone, Copy)]
pub(super) enum Need {
    Read,
    Act,
}

impl LocalSecrets {
    pub(in crate::serve) fn generate() -> anyhow::Result<Self> {
        let random = || {
            let mut bytes = [0; 16];
            getrandom::fill(&mut bytes).map(|()| hex::encode(bytes))
        };
        Ok(Self { link_key: random()?, action_secret: random()? })
    }
}

impl Host {
    pub(super) fn is_local(&self) -> bool {
        matches!(self, Self::Local(..))
    }

    pub(super) fn workers(&self) -> &WorkerPool {
        match self {
            Self::Local(_, workers) => workers,
            Self::Server(service) => &service.workers,
        }
    }

    pub(super) fn approval_rules(&self) -> ApprovalRules {
        match self {
            Self::Local(..) => ApprovalRules::default(),
            Self::Server(service) => service.approval_rules(),
        }
    }

    /// Checks a request, and returns its sender.
    ///
    /// A refusal has the status 403, because 401 would make the browser ask for a password.
    pub(super) async fn authorize(
        &self,
        headers: &HeaderMap,
        need: Need,
    ) -> Result<Caller, ApiError> {
        let forbid = |message| Err(ApiError::new(StatusCode::FORBIDDEN, message));
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own_page = match (header("sec-fetch-site"), header("origin")) {
            (Some(site), _) => site == "same-origin",
            (None, Some(origin)) => {
                origin.split_once("://").map(|(_, host)| host) == header("host")
            }
            (None, None) => true,
        };
        // Another page could set this header only with a permission that this server never gives.
        let token = header("authorization").and_then(|value| value.strip_prefix("Bearer"));
        let Some(token) = token.filter(|_| is_own_page).map(str::trim) else {
            return forbid("only the dashboard's own page may use this route");
        };
        if let Self::Server(service) = self
            && service.config().tokens.is_some()
        {
            let permission = match need {
                Need::Read => Permission::Read,
                Need::Act => Permission::Approve,
            };
            return match authenticate(service, token.to_owned()).await {
                Ok(caller) => caller.check(permission).map_or_else(forbid, |()| Ok(caller)),
                Err(error) if error.is_server_error() => Err(error),
                Err(_) => forbid("the token is not valid"),
            };
        }
        // This prevents DNS rebinding, where a page makes its own name resolve to this machine.
        if !header("host").is_some_and(|host| Connection::to(Some(host), false).loopback) {
            return forbid("the dashboard answers only to a loopback name, such as `localhost`");
        }
        // Comparing digests takes the same time whichever part of a guess is right.
        let is = |secret: &String| sha256(secret) == sha256(token);
        match (self, need) {
            (Self::Server(_), _) => Ok(Caller::local()),
            (Self::Local(secrets, _), _) if is(&secrets.action_secret) => Ok(Caller::local()),
            (Self::Local(secrets, _), Need::Read) if is(&secrets.link_key) => Ok(Caller::local()),
            (Self::Local(..), _) => forbid("this needs the secret that `fusebox ui` printed"),
        }
    }
}
