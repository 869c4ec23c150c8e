//! Stores the state that each policy keeps between the events of a session.

use fusebox_core::engine::{PolicyState, PolicyStates};

use super::connection::{Journal, Transaction};
use super::database::{Row, parameters};

impl Journal {
    /// Returns the saved state of each policy in a session.
    pub(crate) fn policy_states(&self, session: i64) -> anyhow::Result<PolicyStates> {
        let read = |row: &mut Row| {
            Ok((
                row.text()?,
                PolicyState { state: row.bytes()?, faults_in_a_row: row.integer()?.try_into()? },
            ))
        };
        Ok(self
            .query(
                "SELECT policy, state, faults_in_a_row FROM memories WHERE session = $1",
                parameters![session],
                read,
            )?
            .into_iter()
            .collect())
    }
}

impl Transaction<'_> {
    /// Saves the policy states in `after`. Only those that differ from `before` are written.
    pub(crate) fn save_policy_states(
        &self,
        session: i64,
        before: &PolicyStates,
        after: &PolicyStates,
    ) -> anyhow::Result<()> {
        for policy in before.keys().filter(|&policy| !after.contains_key(policy)) {
            self.execute(
                "DELETE FROM memories WHERE session = $1 AND policy = $2",
                parameters![session, policy],
            )?;
        }
        let sql = "INSERT INTO memories (session, policy, state, faults_in_a_row) VALUES ($1, $2, $3, $4)
        ON CONFLICT (session, policy) DO UPDATE SET state = excluded.state, faults_in_a_row = excluded.faults_in_a_row";
        for (policy, saved) in
            after.iter().filter(|&(policy, saved)| before.get(policy) != Some(saved))
        {
            self.execute(
                sql,
                parameters![
                    session,
                    policy,
                    saved.state.as_slice(),
                    i64::from(saved.faults_in_a_row)
                ],
            )?;
        }
        Ok(())
    }
}
