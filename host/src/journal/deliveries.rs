//! Queues messages for other systems. A message is committed together with what it reports.

use jiff::{SignedDuration, Timestamp};

use super::connection::{Journal, Transaction};
use super::database::{Parameter, parameters};

fusebox_core::string_enum! {
    /// Where a message goes.
    pub(crate) enum Destination {
        /// The webhook for questions.
        Webhook = "webhook",
        /// The OpenTelemetry collector.
        Collector = "collector",
    }
}

pub(crate) struct Delivery {
    pub(crate) id: i64,
    pub(crate) created: Timestamp,
    pub(crate) body: String,
}

impl Journal {
    /// Returns the oldest messages that are due, and hides them from other replicas for `lease`.
    pub(crate) fn claim_deliveries(
        &self,
        destination: Destination,
        limit: i64,
        lease: SignedDuration,
    ) -> anyhow::Result<Vec<Delivery>> {
        let now = Timestamp::now();
        let due =
            "SELECT id FROM deliveries WHERE destination = $1 AND due <= $2 ORDER BY id LIMIT $3";
        let values: &[Parameter] = parameters![destination.as_str(), now.as_millisecond(), limit];
        // An empty queue must not take the write lock.
        if self.query(due, values, |_| Ok(()))?.is_empty() {
            return Ok(Vec::new());
        }
        // If another replica claims a row first, the second test of `due` leaves it out.
        let sql = format!(
            "WITH oldest AS ({due}) UPDATE deliveries SET due = $4
            WHERE id IN (SELECT id FROM oldest) AND due <= $2 RETURNING id, created, body"
        );
        let values = [values, parameters![(now + lease).as_millisecond()]].concat();
        let mut claimed = self.write(|_| {
            self.query(&sql, &values, |row| {
                let (id, created) = (row.integer()?, Timestamp::from_millisecond(row.integer()?)?);
                Ok(Delivery { id, created, body: row.text()? })
            })
        })?;
        claimed.sort_by_key(|delivery| delivery.id);
        Ok(claimed)
    }
}

impl Transaction<'_> {
    pub(crate) fn queue_delivery(
        &self,
        destination: Destination,
        body: &str,
    ) -> anyhow::Result<()> {
        let sql = "INSERT INTO deliveries (destination, created, due, body) VALUES ($1, $2, 0, $3)";
        self.execute(
            sql,
            parameters![destination.as_str(), Timestamp::now().as_millisecond(), body],
        )
    }

    pub(crate) fn postpone_delivery(&self, id: i64, due: Timestamp) -> anyhow::Result<()> {
        let sql = "UPDATE deliveries SET due = $1 WHERE id = $2";
        self.execute(sql, parameters![due.as_millisecond(), id])
    }

    pub(crate) fn remove_delivery(&self, id: i64) -> anyhow::Result<()> {
        self.execute("DELETE FROM deliveries WHERE id = $1", parameters![id])
    }
}
