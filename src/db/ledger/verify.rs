//! Checks the chain, and every audited row against it. It calls none of the schema's functions,
//! which whoever changed a row could have changed too.

use futures::TryStreamExt;
use itertools::Itertools;
use sqlx::{AssertSqlSafe, PgConnection};

use super::{Entry, Head, SNAPSHOT, holds};
use crate::db::{Db, Result, identifier};

/// Something that the node did not do. Keys are ids and labels, so none holds patient data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error("the ledger's entries {first} to {last} were removed")]
    EntriesRemoved { first: i64, last: i64 },
    #[error("the ledger's entry {0} was changed")]
    EntryChanged(i64),
    #[error("the ledger no longer holds the head {0}: it was cut short, rewritten or restored")]
    HeadLost(Head),
    #[error("{table} {key} was {what}")]
    Row { table: String, key: String, what: String },
}

/// How much was checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    /// The last sealed entry.
    pub head: Option<Head>,
    /// The sealed entries.
    pub entries: i64,
    /// The entries that wait to be sealed. Their rows were checked too.
    pub unsealed: i64,
}

/// Columns of a table that the ledger covers.
#[derive(Debug, sqlx::FromRow)]
struct Audited {
    name: String,
    relation: String,
    key: Vec<String>,
    columns: Vec<String>,
    may_change: bool,
}

#[derive(sqlx::FromRow)]
struct Sealed {
    #[sqlx(flatten)]
    head: Head,
    #[sqlx(flatten)]
    entry: Entry,
}

impl Db {
    /// Checks one snapshot of the audit, which must hold each of `heads`, and hands on each fault.
    /// Rows stream past, so this takes little memory, and no writer waits for it.
    pub async fn verify(&self, heads: &[Head], mut found: impl FnMut(Fault)) -> Result<Verified> {
        let mut snapshot = self.pool.begin_with(SNAPSHOT).await?;
        let sql = "set local statement_timeout = 0; set local search_path = pg_catalog";
        sqlx::raw_sql(sql).execute(&mut *snapshot).await?;
        let head = check_chain(&mut snapshot, &mut found).await?;
        for head in heads {
            if !holds(&mut *snapshot, head).await? {
                found(Fault::HeadLost(head.clone()));
            }
        }
        let sql = "select * from ctscribe.audited where name <> 'audited' order by name";
        let listed = sqlx::query_as(sql).fetch_all(&mut *snapshot).await?;
        for audited in [Audited::itself()].into_iter().chain(listed) {
            audited.check(&mut snapshot, &mut found).await?;
        }
        let sql = "select count(*) from ctscribe.unsealed";
        let unsealed = sqlx::query_scalar(sql).fetch_one(&mut *snapshot).await?;
        snapshot.commit().await?;
        Ok(Verified { entries: head.position, head: (head.position > 0).then_some(head), unsealed })
    }
}

/// Goes on from each entry as it is stored, so that one change is one fault.
async fn check_chain(connection: &mut PgConnection, found: &mut impl FnMut(Fault)) -> Result<Head> {
    let sql = "select * from ctscribe.ledger order by position";
    let mut ledger = sqlx::query_as(sql).fetch(connection);
    let mut last = Head::default();
    while let Some(Sealed { head, entry }) = ledger.try_next().await? {
        let expected = last.then(&entry);
        if head.position > expected.position {
            found(Fault::EntriesRemoved { first: expected.position, last: head.position - 1 });
        } else if head != expected {
            found(Fault::EntryChanged(head.position));
        }
        last = head;
    }
    Ok(last)
}

impl Audited {
    /// The list of what is covered is believed only as far as the ledger bears it out.
    fn itself() -> Self {
        Self {
            name: "audited".into(),
            relation: "audited".into(),
            key: vec!["name".into()],
            columns: ["relation", "key", "columns", "may_change"].map(Into::into).into(),
            may_change: false,
        }
    }

    /// A row's entries must lead from nothing, each from the one before, to the row as it stands.
    async fn check(
        &self,
        connection: &mut PgConnection,
        found: &mut impl FnMut(Fault),
    ) -> Result<()> {
        let list = |names: &[String]| names.iter().map(|name| identifier(name)).join(", ");
        let (table, key, columns) =
            (identifier(&self.relation), list(&self.key), list(&self.columns));
        let sql = format!(
            "with entries as (
                select key, was, digest, false as is_late, position from ctscribe.ledger
                where name = $1
                union all
                select key, was, digest, true, id from ctscribe.unsealed where name = $1
            ),
            steps as (
                select
                    key, digest, lead(key) over history is null as is_last,
                    was is not distinct from lag(digest) over history and ($2 or was is null)
                        as follows
                from entries window history as (partition by key order by is_late, position)
            ),
            noted as (
                select key, bool_and(follows) as follows,
                    (array_agg(digest) filter (where is_last))[1] as digest
                from steps group by key
            ),
            stored as (
                select concat_ws('/', {key}) as key,
                    sha256(record_send(row({key}, {columns}))) as digest
                from ctscribe.{table}
            )
            select key, case
                when stored.digest is null then 'removed'
                when noted.digest is null then 'added, and not by the node'
                else 'changed'
            end
            from noted full join stored using (key)
            where stored.digest is distinct from noted.digest or not follows"
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(&self.name).bind(self.may_change);
        let mut faults = query.fetch(connection);
        while let Some((key, what)) = faults.try_next().await? {
            found(Fault::Row { table: format!("ctscribe.{}", self.relation), key, what });
        }
        Ok(())
    }
}
