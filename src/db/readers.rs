//! Roles that see the audit's views, and nothing else.

use sqlx::AssertSqlSafe;

use super::{Db, Event, Result, identifier};

/// The private cluster's read-only role.
pub const AUDITOR: &str = "auditor";

impl Db {
    /// Lets a role that exists read the audit's views, those of later versions too.
    pub async fn grant_reading(&self, role: &str, by: &str) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        sqlx::raw_sql(AssertSqlSafe(grants(role))).execute(&mut *transaction).await?;
        Event::new("reader-granted", role).by(by).record(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Makes [`AUDITOR`] if it is missing. That takes the rights that we have in a private cluster.
    pub async fn add_auditor(&self) -> Result<()> {
        let sql = format!(
            "do $$ begin
                if to_regrole('{AUDITOR}') is null then create role {AUDITOR} login; {}; end if;
            end $$",
            grants(AUDITOR)
        );
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await?;
        Ok(())
    }
}

/// A view reads its tables with its owner's rights, so the role needs none on them.
fn grants(role: &str) -> String {
    let role = identifier(role);
    format!(
        "grant usage on schema audit to {role};
        grant select on all tables in schema audit to {role};
        alter default privileges in schema audit grant select on tables to {role}"
    )
}
