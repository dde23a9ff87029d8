//! A private Postgres in the node's data folder, reached through a Unix socket alone.
//!
//! Its folder holds the cluster as `data`, the socket and `server.log`.

mod binaries;
mod home;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection};
use tracing::warn;

use self::home::Home;

const USER: &str = "ctscribe";
/// Recovery after a crash replays the log first.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(20);
const SETTINGS: [&str; 5] = [
    "listen_addresses=",
    "unix_socket_permissions=0700",
    "jit=off",
    // A statement or an error's detail can hold patient data.
    "log_error_verbosity=terse",
    "log_min_error_statement=panic",
];

/// A running server. It is started again if it dies, and stopped when this is dropped.
#[derive(Debug)]
pub struct Cluster {
    url: String,
    supervisor: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Cluster {
    /// Starts the cluster in `folder`, which is made on first use. The caller must be its only user.
    pub async fn start(folder: &Path) -> anyhow::Result<Self> {
        let home = Home::open(folder)?;
        let major = major_version(folder)?;
        let binaries = binaries::find(&home, major).await?;
        let log = folder.join("server.log");
        let socket = home.socket_folder();
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("host", &*socket.to_string_lossy()), ("port", "5432"), ("user", USER)])
            .finish();
        // libpq does not take a plus for a space.
        let url = format!("postgresql:///postgres?{}", query.replace('+', "%20"));

        let server = Server { home, binaries, log: log.clone() };
        let (stop, stopped) = mpsc::channel();
        let (started, first_start) = tokio::sync::oneshot::channel();
        let supervise = move || match server.prepare(major.is_none()).and_then(|()| server.spawn())
        {
            Ok(child) => {
                started.send(Ok(())).ok();
                server.supervise(child, &stopped);
            }
            Err(error) => _ = started.send(Err(error)),
        };
        let thread = thread::Builder::new().name("postgres".into()).spawn(supervise)?;
        let cluster = Self { url, supervisor: Some((stop, thread)) };
        first_start.await??;
        cluster.wait_until_ready().await.with_context(|| {
            let text = fs::read_to_string(&log).unwrap_or_default();
            let is_cause = |line: &&str| line.contains("FATAL") || line.contains("PANIC");
            // Our own tries to connect are refused as FATAL too.
            let mut lines =
                text.lines().rev().filter(|line| !line.contains("the database system is"));
            let cause = lines.find(is_cause).unwrap_or("nothing, so the disk may be full");
            format!("Postgres did not start; {} says: {cause}", log.display())
        })?;
        Ok(cluster)
    }

    /// The URL, for sqlx and for psql.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A cluster's URL, for another of its roles.
    pub fn url_for(url: &str, role: &str) -> String {
        url.replace(&format!("&user={USER}"), &format!("&user={role}"))
    }

    /// Whether a folder holds a cluster.
    pub fn exists(folder: &Path) -> anyhow::Result<bool> {
        Ok(major_version(folder)?.is_some())
    }

    /// The installed server programs that would run a folder's cluster. With none, they are fetched.
    pub fn installed(folder: &Path) -> anyhow::Result<Option<PathBuf>> {
        Ok(binaries::installed(major_version(folder)?, |program| Command::new(program)))
    }

    async fn wait_until_ready(&self) -> anyhow::Result<()> {
        let (options, start) = (self.url.parse::<PgConnectOptions>()?, Instant::now());
        loop {
            let has_died = self.supervisor.as_ref().is_some_and(|(_, thread)| thread.is_finished());
            match options.connect().await {
                Ok(connection) => return Ok(connection.close().await?),
                Err(_) if has_died => bail!("the server exited"),
                Err(error) if start.elapsed() > START_TIMEOUT => return Err(error.into()),
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.supervisor.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn major_version(folder: &Path) -> anyhow::Result<Option<u32>> {
    match fs::read_to_string(folder.join("data/PG_VERSION")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => {
            let advice =
                || format!("cannot read {}; run this as the node's user", folder.display());
            Ok(Some(text.with_context(advice)?.trim().parse()?))
        }
    }
}

struct Server {
    home: Home,
    binaries: PathBuf,
    log: PathBuf,
}

impl Server {
    fn prepare(&self, is_new: bool) -> anyhow::Result<()> {
        self.home.take_over()?;
        if !is_new {
            return Ok(());
        }
        // Under another name until it is whole, so that a crash here leaves no half-made cluster.
        let (draft, data) = (self.home.path().join("data.new"), self.home.path().join("data"));
        fs::remove_dir_all(&draft).ok();
        let mut initdb = self.home.command(&self.binaries.join("initdb"));
        initdb.args(["--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums"]);
        initdb.args(["--username", USER]).arg(self.home.inside("data.new"));
        let output = initdb.output().context("cannot run initdb")?;
        ensure!(
            output.status.success(),
            "initdb failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        fs::rename(draft, &data).with_context(|| format!("{} holds no cluster", data.display()))?;
        Ok(File::open(self.home.path())?.sync_all()?)
    }

    fn command(&self) -> anyhow::Result<Command> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut postgres = self.home.command(&self.binaries.join("postgres"));
        postgres.arg("-D").arg(self.home.inside("data")).args(["-p", "5432"]);
        postgres.arg("-k").arg(self.home.socket_setting());
        postgres.args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
        postgres.stdout(log.try_clone()?).stderr(log);
        Ok(postgres)
    }

    fn spawn(&self) -> anyhow::Result<Child> {
        self.command()?.spawn().context("cannot run postgres")
    }

    /// A server that never got as far as taking connections is not started again.
    fn supervise(&self, mut child: Child, stopped: &mpsc::Receiver<()>) {
        let mut has_been_ready = false;
        let keeps_on = |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        while keeps_on(if has_been_ready { Duration::from_secs(1) } else { POLL }) {
            has_been_ready = has_been_ready || self.home.is_ready();
            let Ok(Some(status)) = child.try_wait() else { continue };
            if !has_been_ready {
                return;
            }
            warn!("Postgres stopped ({status}), and is started again; see {}", self.log.display());
            match self.spawn() {
                Ok(next) => child = next,
                Err(error) => warn!("{error:#}"),
            }
        }
        if let Ok(None) = child.try_wait() {
            shut_down(child.id() as i32);
            child.wait().ok();
        }
    }
}

/// Asks for a fast shutdown: it ends every session, and writes a checkpoint.
fn shut_down(pid: i32) {
    kill(Pid::from_raw(pid), Signal::SIGINT).ok();
}
