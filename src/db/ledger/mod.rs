//! The audit's hash chain. Triggers note each audited row in `unsealed`; this seals the notes.

mod verify;

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};
use sqlx::PgExecutor;

pub use self::verify::{Fault, Verified};
use super::{Db, Result};

const ENTRIES_AT_ONCE: i64 = 5_000;
const SNAPSHOT: &str = "begin isolation level repeatable read, read only";

/// An entry's place and hash. It vouches for every entry up to that one.
#[derive(Debug, Clone, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Head {
    position: i64,
    hash: Vec<u8>,
}

/// One version of one row.
#[derive(Debug, sqlx::FromRow)]
struct Entry {
    name: String,
    key: String,
    was: Option<Vec<u8>>,
    digest: Vec<u8>,
}

impl Head {
    /// The head once `entry` has followed.
    fn then(&self, entry: &Entry) -> Self {
        let Entry { name, key, was, digest } = entry;
        let was = was.as_deref().unwrap_or_default();
        let mut hash = Sha256::new();
        for part in [&self.hash[..], name.as_bytes(), key.as_bytes(), was, &digest[..]] {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self { position: self.position + 1, hash: hash.finalize().to_vec() }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.position, hex::encode(&self.hash))
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (position, hash) = text.trim().split_once(':')?;
            let hash = hex::decode(hash).ok().filter(|it| it.len() == Sha256::output_size())?;
            Some(Self { position: position.parse().ok()?, hash })
        };
        parse().ok_or("a head is a number, a colon and 64 hexadecimal digits")
    }
}

impl Db {
    /// Seals a batch of the notes that have been committed. Returns whether more may be waiting.
    pub async fn seal(&self) -> Result<bool> {
        let sql = "select exists (select from ctscribe.unsealed)";
        if !sqlx::query_scalar::<_, bool>(sql).fetch_one(&self.pool).await? {
            return Ok(false);
        }
        let mut transaction = self.pool.begin().await?;
        // Only sealers ask for this lock, and they hold no other, so it delays no writer.
        let sql = "select pg_advisory_xact_lock('ctscribe.ledger'::regclass::oid::bigint)";
        sqlx::raw_sql(sql).execute(&mut *transaction).await?;
        // A row's next change waits for the last one's commit, so its notes stay in order.
        let sql = "
            with taken as (
                delete from ctscribe.unsealed
                where id = any(array(select id from ctscribe.unsealed order by id limit $1))
                returning *
            )
            select name, key, was, digest from taken order by id";
        let entries: Vec<Entry> =
            sqlx::query_as(sql).bind(ENTRIES_AT_ONCE).fetch_all(&mut *transaction).await?;
        let start = last_head(&mut *transaction).await?.unwrap_or_default();
        let hashes = entries.iter().scan(start.clone(), |head, entry| {
            *head = head.then(entry);
            Some(head.hash.clone())
        });
        let sql = "
            insert into ctscribe.ledger (position, name, key, was, digest, hash)
            select $1 + place, name, key, was, digest, hash
            from unnest($2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bytea[])
                with ordinality as entry (name, key, was, digest, hash, place)";
        let query = sqlx::query(sql)
            .bind(start.position)
            .bind(Vec::from_iter(entries.iter().map(|it| it.name.as_str())))
            .bind(Vec::from_iter(entries.iter().map(|it| it.key.as_str())))
            .bind(Vec::from_iter(entries.iter().map(|it| it.was.as_deref())))
            .bind(Vec::from_iter(entries.iter().map(|it| it.digest.as_slice())))
            .bind(Vec::from_iter(hashes));
        query.execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(entries.len() as i64 == ENTRIES_AT_ONCE)
    }

    /// The ledger's head, and whether the ledger still holds an earlier one, as of one moment.
    pub async fn head_after(&self, earlier: Option<&Head>) -> Result<(Option<Head>, bool)> {
        let mut snapshot = self.pool.begin_with(SNAPSHOT).await?;
        let head = last_head(&mut *snapshot).await?;
        let holds = match earlier {
            Some(earlier) => holds(&mut *snapshot, earlier).await?,
            None => true,
        };
        snapshot.commit().await?;
        Ok((head, holds))
    }
}

async fn last_head(executor: impl PgExecutor<'_>) -> Result<Option<Head>> {
    let sql = "select position, hash from ctscribe.ledger order by position desc limit 1";
    Ok(sqlx::query_as(sql).fetch_optional(executor).await?)
}

async fn holds(executor: impl PgExecutor<'_>, head: &Head) -> Result<bool> {
    let sql = "select exists (select from ctscribe.ledger where position = $1 and hash = $2)";
    Ok(sqlx::query_scalar(sql).bind(head.position).bind(&head.hash).fetch_one(executor).await?)
}
