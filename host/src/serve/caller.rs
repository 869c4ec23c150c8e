//! Who has sent a request, and what their roles permit.

use fusebox_core::pipeline::Exception;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Agent,
    Approver,
    Auditor,
    Administrator,
}

#[derive(Clone, Copy)]
pub(super) enum Permission {
    /// Post events, and upload a journal.
    Post,
    Read,
    /// Answer questions, stop and resume sessions, and grant exceptions.
    Approve,
    /// Manage machines, and reload the configuration.
    Administer,
}

#[derive(Clone)]
pub(super) struct Caller {
    /// The name of the token, or `None` if the server has no tokens.
    pub(super) name: Option<String>,
    /// The person that an agent's credential belongs to.
    pub(super) owner: Option<String>,
    pub(super) roles: Vec<Role>,
    /// Whether the credential is one machine's own, instead of one that jobs share.
    pub(super) is_enrolled: bool,
}

impl Caller {
    pub(super) fn named(name: String, roles: Vec<Role>) -> Self {
        Self { name: Some(name), owner: None, roles, is_enrolled: false }
    }

    /// Returns the caller of a server without tokens, who may do everything.
    pub(super) fn local() -> Self {
        let roles = vec![Role::Agent, Role::Administrator];
        Self { name: None, owner: None, roles, is_enrolled: false }
    }

    /// The error says which token is needed.
    pub(super) fn check(&self, permission: Permission) -> Result<(), &'static str> {
        use Role::{Administrator, Agent, Approver, Auditor};
        let (roles, message): (&[_], _) = match permission {
            Permission::Post => (&[Agent], "this needs an agent's token"),
            Permission::Read => (
                &[Auditor, Approver, Administrator],
                "this needs the token of an auditor, an approver or an administrator",
            ),
            Permission::Approve => {
                (&[Approver, Administrator], "this needs an approver's or an administrator's token")
            }
            Permission::Administer => (&[Administrator], "this needs an administrator's token"),
        };
        roles.iter().any(|role| self.roles.contains(role)).then_some(()).ok_or(message)
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.name.as_deref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Keeps the exceptions that are for this agent's user, or for everyone in a repository.
    ///
    /// The `account` that a machine reports is believed only if its credential has no owner.
    pub(super) fn own_exceptions(
        &self,
        mut exceptions: Vec<Exception>,
        account: Option<&str>,
    ) -> Vec<Exception> {
        let person = self.owner.as_deref().or(account);
        exceptions.retain(|exception| {
            let is_person = |user: &str| person.is_some_and(|own| own.eq_ignore_ascii_case(user));
            exception.user.as_deref().is_none_or(is_person)
                && !(exception.excludes_approver && is_person(&exception.approver))
        });
        exceptions
    }
}
