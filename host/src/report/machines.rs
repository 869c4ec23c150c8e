//! The machines that a server knows. The field names are the keys of `GET /v1/machines`.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};

use fusebox_core::text::Escaped;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, SourceRow};
use crate::remote::upload::MachineStatus;
use crate::store::{Flag, MachineState, Suspension};
use crate::term::{self, BAD, FAINT, STRONG, WARNING};

#[derive(Serialize, Deserialize)]
pub(crate) struct MachineList {
    /// The number of machines with each version. The key is empty for those that have none.
    pub(crate) versions: BTreeMap<String, i64>,
    /// One entry for each account on a machine. Those that need attention come first.
    pub(crate) machines: Vec<Machine>,
    pub(crate) has_more: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Machine {
    name: String,
    owner: Option<String>,
    revoked: bool,
    last_contact: Option<Timestamp>,
    #[serde(flatten)]
    status: MachineStatus,
    off: VecDeque<Suspension>,
    flags: VecDeque<Flag>,
}

impl MachineList {
    pub(crate) fn load(journal: &Journal, limit: u32, offset: u32) -> anyhow::Result<Self> {
        let mut rows = journal.sources::<MachineState>(limit + 1, offset)?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let machine = |SourceRow { machine, owner, is_revoked, state }| {
            let MachineState { status, last_contact, off, flags, .. } = state;
            Machine { name: machine, owner, revoked: is_revoked, last_contact, status, off, flags }
        };
        Ok(Self {
            versions: journal.count_versions()?.into_iter().collect(),
            machines: rows.into_iter().map(machine).collect(),
            has_more,
        })
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.machines.iter().try_for_each(|machine| machine.write(out))?;
        let counts = self.versions.iter().map(|(version, count)| match version.as_str() {
            "" => format!("{count} with no version"),
            version => format!("{count} on {}", Escaped(version)),
        });
        match counts.collect::<Vec<_>>().join(", ").as_str() {
            "" => writeln!(out, "No machine is enrolled. `fusebox fleet enroll NAME` adds one."),
            counts => writeln!(out, "In all: {counts}."),
        }
    }
}

impl Machine {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (status, now) = (&self.status, Timestamp::now());
        let ago = |time| format!("{} ago", term::duration(now.duration_since(time)));
        let facts =
            [
                self.owner.clone(),
                Some(format!("account {}", status.account)).filter(|_| !status.account.is_empty()),
                status.version.as_ref().map(|version| format!("version {version}")),
                status.shadow.as_ref().map(|version| format!("{version} in shadow mode")),
                Some(self.last_contact.map_or("no contact yet".to_owned(), |time| {
                    format!("last contact {}", ago(time))
                })),
                self.revoked.then(|| "revoked".to_owned()),
            ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        writeln!(out, "{STRONG}{}{STRONG:#}  {}", Escaped(&self.name), Escaped(facts))?;
        status
            .problem
            .iter()
            .try_for_each(|problem| writeln!(out, "  {BAD}problem{BAD:#}  {}", Escaped(problem)))?;
        for Flag { noticed, kind, detail } in &self.flags {
            writeln!(
                out,
                "  {BAD}{kind}{BAD:#}  {}  {FAINT}{}{FAINT:#}",
                Escaped(detail),
                ago(*noticed)
            )?;
        }
        self.off.iter().try_for_each(|Suspension { project, from, until, reason, partial }| {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let text = format!("from {from:.0} to {until:.0} in {}{reason}", project.display());
            let label = if *partial { "off except required policies" } else { "off" };
            writeln!(out, "  {WARNING}{label}{WARNING:#}  {}", Escaped(text))
        })
    }
}
