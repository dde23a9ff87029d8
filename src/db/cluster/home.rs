//! The cluster's folder, and the account that its processes run under.
//!
//! Postgres refuses to run as root, so for root it runs as `postgres` or `nobody`. That account may
//! not enter the data folder, so the server is handed its own folder as an open file.

use std::fs::{self, DirBuilder, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{io, thread};

use anyhow::{Context, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{Uid, User};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{POLL, START_TIMEOUT, shut_down};

/// A socket's whole path has at most 103 bytes on macOS, and 107 on Linux.
const MAX_SOCKET_FOLDER_BYTES: usize = 103 - "/.s.PGSQL.5432".len();

#[derive(Debug)]
pub struct Home {
    path: PathBuf,
    /// Every process of the server inherits this, and with it the lock.
    folder: File,
    /// The user and group, when they are not ours.
    account: Option<(u32, u32)>,
    /// Where the socket is, when `path` is too long for it.
    short: Option<TempDir>,
}

impl Home {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let (path, folder) = (path.canonicalize()?, File::open(path)?);
        let owner = folder.metadata().map(|it| (it.uid(), it.gid()))?;
        let account = match owner {
            _ if !Uid::effective().is_root() => None,
            (0, _) => {
                let user =
                    ["postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok()?);
                let user = user.context(
                    "Postgres cannot run as root, and there is no user postgres or nobody",
                )?;
                Some((user.uid.as_raw(), user.gid.as_raw()))
            }
            owner => Some(owner),
        };
        let is_too_long = path.as_os_str().len() > MAX_SOCKET_FOLDER_BYTES;
        let short =
            is_too_long.then(|| TempDir::with_prefix_in("ctscribe-", "/tmp")).transpose()?;
        if let Some((user, group)) = account {
            // A backup that root took or restored is root's throughout. The folder itself goes last.
            if owner.0 == 0 {
                for entry in WalkDir::new(&path).min_depth(1) {
                    lchown(entry?.path(), Some(user), Some(group))?;
                }
            }
            let mut folders = [&*path].into_iter().chain(short.as_ref().map(TempDir::path));
            folders.try_for_each(|folder| chown(folder, Some(user), Some(group)))?;
        }
        Ok(Self { path, folder, account, short })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path in the folder, as the server's processes reach it.
    pub fn inside(&self, name: &str) -> PathBuf {
        match self.account {
            Some(_) => format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into(),
            None => self.path.join(name),
        }
    }

    /// The socket's folder, as clients reach it.
    pub fn socket_folder(&self) -> &Path {
        self.short.as_ref().map_or(&self.path, TempDir::path)
    }

    /// The same, for the server. It takes a list, so the path is quoted.
    pub fn socket_setting(&self) -> String {
        let folder = self.short.as_ref().map_or_else(|| self.inside(""), |it| it.path().into());
        format!("\"{}\"", folder.to_string_lossy().replace('"', "\"\""))
    }

    /// The lines of `postmaster.pid`: the first is the process, and the eighth its state.
    fn status_line(&self, index: usize) -> Option<String> {
        let text = fs::read_to_string(self.path.join("data/postmaster.pid")).ok()?;
        Some(text.lines().nth(index)?.trim().into())
    }

    pub fn is_ready(&self) -> bool {
        self.status_line(7).is_some_and(|state| state == "ready")
    }

    /// Waits for a server that a killed node left behind, then removes its lock files. Postgres
    /// would take them for live if their process id has been reused, or is an unreaped zombie.
    pub fn take_over(&self) -> anyhow::Result<()> {
        let start = Instant::now();
        while self.folder.try_lock().is_err() {
            ensure!(
                start.elapsed() < START_TIMEOUT,
                "an earlier Postgres still runs in {}",
                self.path.display()
            );
            // Linux has told it to stop already.
            if cfg!(not(target_os = "linux"))
                && let Some(pid) = self.status_line(0).and_then(|pid| pid.parse().ok())
            {
                shut_down(pid);
            }
            thread::sleep(POLL);
        }
        for name in ["data/postmaster.pid", ".s.PGSQL.5432.lock"] {
            fs::remove_file(self.path.join(name)).ok();
        }
        Ok(())
    }

    /// Runs one of Postgres's programs. On Linux it stops when the thread that spawns it ends.
    #[allow(unsafe_code)]
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // In a group of its own, so that Ctrl-C lets the node finish first.
        command.env_clear().current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        let folder = self.folder.as_fd().as_raw_fd();
        let before_exec = move || -> io::Result<()> {
            // SAFETY: the child has a copy of every descriptor, and `self` outlives the spawn.
            let folder = unsafe { std::os::fd::BorrowedFd::borrow_raw(folder) };
            fcntl(folder, FcntlArg::F_SETFD(FdFlag::empty()))?;
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGINT)?;
            Ok(())
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(before_exec) };
        command
    }
}
