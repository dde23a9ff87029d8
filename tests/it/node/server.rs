//! `ctscribe serve` in a process of its own.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use itertools::Itertools;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, ValueRef};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::eventually;

pub fn ctscribe() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CTSCRIBE_")) {
        command.env_remove(name);
    }
    // So that no model which the user has pulled is found.
    command.env_remove("RUST_LOG").env("XDG_DATA_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

pub struct Server {
    pub address: SocketAddr,
    pub url: String,
    process: Child,
    folder: TempDir,
}

impl Server {
    /// A node with this configuration file. Unless that says otherwise, it waits for no quiet.
    pub fn start(config: &str) -> Self {
        Self::start_as(config, |serve| serve)
    }

    /// The same, with a command made from the usual one.
    pub fn start_as(config: &str, adapt: impl FnOnce(Command) -> Command) -> Self {
        let folder = TempDir::new().unwrap();
        let (process, address, url) = launch(folder.path(), config, adapt);
        Self { address, url, process, folder }
    }

    pub fn restart(&mut self, config: &str) {
        (self.process, self.address, self.url) = launch(self.folder.path(), config, |serve| serve);
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Returns whether it exited in good order.
    pub fn terminate(&mut self) -> bool {
        if let Ok(None) = self.process.try_wait() {
            kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM).unwrap();
        }
        self.wait()
    }

    pub fn wait(&mut self) -> bool {
        self.process.wait().unwrap().success()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Another command, with this node's configuration.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = ctscribe();
        command.args(arguments).arg("--config").arg(self.folder.path().join("ctscribe.toml"));
        command
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("ctscribe-data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(|| if self.log().contains(text) { Ok(()) } else { Err(self.log()) })
    }

    pub fn spooled(&self, part: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.data_dir().join("spool").join(part)).into_iter();
        entries.flatten().filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect()
    }

    pub fn session(&self) -> Session {
        Session::open(&self.url)
    }

    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.session().rows(sql)
    }

    #[track_caller]
    pub fn await_rows(&self, sql: &str, expected: &[&str]) {
        let mut session = self.session();
        eventually(|| match session.rows(sql) {
            rows if rows == expected => Ok(()),
            rows => Err(format!("{rows:?}, not {expected:?}\n{}", self.log())),
        })
    }

    /// Waits until no job is running or due, so that all that can happen now has happened.
    pub fn await_rest(&self) {
        let sql = "select count(*) from graphile_worker.jobs \
                   where attempts < max_attempts and run_at < now() + '2s' or locked_at is not null";
        self.await_rows(sql, &["0"]);
    }

    /// Moves every time that the node waits on into the past.
    pub fn pass_time(&self, interval: &str) {
        self.rows(&format!(
            "update ctscribe.series set last_received_at = last_received_at - interval '{interval}';
             update ctscribe.transfers set expires_at = expires_at - interval '{interval}';
             update graphile_worker._private_jobs set run_at = run_at - interval '{interval}'"
        ));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.terminate();
    }
}

fn launch(
    folder: &Path,
    config: &str,
    adapt: impl FnOnce(Command) -> Command,
) -> (Child, SocketAddr, String) {
    let quiet = if config.contains("quiet_seconds") { "" } else { "quiet_seconds = 0" };
    let (file, log) = (folder.join("ctscribe.toml"), folder.join("log"));
    fs::write(&file, format!("listen = '127.0.0.1:0'\n{quiet}\n{config}")).unwrap();
    let mut serve = ctscribe();
    serve.arg("serve").arg("--config").arg(&file);
    let mut process = adapt(serve).stderr(File::create(&log).unwrap()).spawn().unwrap();
    let address = eventually(|| {
        let log = fs::read_to_string(&log).unwrap();
        assert!(process.try_wait().unwrap().is_none(), "{log}");
        if log.contains("the worker is ready") {
            return Ok(SocketAddr::from(([127, 0, 0, 1], 0)));
        }
        let line = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('\n'));
        line.map(|(address, _)| address.parse().unwrap()).ok_or(log)
    });
    let url = ctscribe().args(["db", "url", "--config"]).arg(file).output().unwrap().stdout;
    (process, address, String::from_utf8(url).unwrap().trim().into())
}

pub struct Session {
    connection: PgConnection,
    runtime: Runtime,
}

impl Session {
    pub fn open(url: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let connect = || runtime.block_on(PgConnection::connect(url)).map_err(|it| it.to_string());
        Self { connection: eventually(connect), runtime }
    }

    /// Why a statement fails, as it must.
    #[track_caller]
    pub fn error(&mut self, sql: &str) -> String {
        let query = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection);
        self.runtime.block_on(query).expect_err(sql).to_string()
    }

    /// The rows as `psql --no-align` prints them.
    pub fn rows(&mut self, sql: &str) -> Vec<String> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection);
        let rows = self.runtime.block_on(query).unwrap();
        let line = |row: &sqlx::postgres::PgRow| {
            let values = (0..row.len()).map(|column| row.try_get_raw(column).unwrap());
            values.map(|it| if it.is_null() { "" } else { it.as_str().unwrap() }).join("|")
        };
        rows.iter().map(line).collect()
    }
}
