//! A series that crashes or hangs its worker shows, can be rerun, and stops no other study.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, thread};

use nix::libc::{PTRACE_INTERRUPT, PTRACE_SEIZE, ptrace};
use nix::sys::stat::Mode;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, mkfifo};

use super::{SERIES, fails, new_database, study, succeeds};
use crate::model::small_bundle;
use crate::node::eventually;
use crate::node::scanner::push;
use crate::node::server::Server;

const RERUN: &[&str] = &["rerun", "--reason", "analysis-failed"];

/// The database's host, a receiver, and the configuration of a worker for them.
fn receiver() -> (Server, Server, String) {
    let host = Server::start("");
    let database = format!("database_url = '{}'", new_database(&host, "site"));
    let receiver = Server::start(&format!("role = 'receiver'\n{database}"));
    let spool = receiver.data_dir().join("spool");
    (host, receiver, format!("role = 'worker'\n{database}\nspool_dir = {spool:?}"))
}

/// One of a series' files, replaced by a pipe. That tells when an analysis reads the series, and
/// holds the reader up.
struct Trap {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Trap {
    fn set(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        mkfifo(path, Mode::S_IRWXU).unwrap();
        Self { path: path.into(), bytes }
    }

    /// Whether a thread of the process waits for a pipe's writer.
    fn has_caught(server: &Server) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
        let mut waits = threads.flat_map(|thread| fs::read_to_string(thread.path().join("wchan")));
        waits.any(|wait| ["wait_for_partner", "fifo_open"].contains(&wait.as_str()))
    }

    fn remove(self) {
        fs::remove_file(&self.path).unwrap();
        fs::write(self.path, self.bytes).unwrap();
    }
}

#[test]
fn a_series_that_crashes_the_worker_each_time_is_set_aside_and_takes_no_other_with_it() {
    let (_host, receiver, config) = receiver();
    push(receiver.address, &study(1));
    let trap = Trap::set(&receiver.spooled("images")[0]);
    let mut worker = Server::start(&config);
    for seed in 2..=6 {
        // As the kernel does to a process that a series has run out of memory.
        eventually(|| Trap::has_caught(&worker).then_some(()).ok_or_else(|| worker.log()));
        push(receiver.address, &study(seed));
        worker.kill();
        worker.restart(&config);
    }
    let expected = [&["declined|analysis-failed|64"][..], &["reported||64"; 5]].concat();
    receiver.await_rows(SERIES, &expected);
    fails(&mut receiver.command(&["status"]), &RERUN.join(" "));

    trap.remove();
    succeeds(&mut receiver.command(RERUN));
    receiver.await_rows(SERIES, &["reported||64"; 6]);
}

/// Stops the model's thread, as a debugger would, until its process ends.
#[allow(unsafe_code)]
fn freeze_model(server: &Server) -> thread::JoinHandle<()> {
    let mut threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
    let is_model = |thread: &fs::DirEntry| {
        fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name == "model\n")
    };
    let id: i32 = threads.find(is_model).unwrap().file_name().to_str().unwrap().parse().unwrap();
    let (frozen, is_frozen) = mpsc::channel();
    let tracer = thread::spawn(move || {
        for request in [PTRACE_SEIZE, PTRACE_INTERRUPT] {
            // SAFETY: neither request reads or writes this process's memory.
            assert_eq!(unsafe { ptrace(request, id, 0usize, 0usize) }, 0);
        }
        let wait = || waitpid(Pid::from_raw(id), Some(WaitPidFlag::__WALL)).unwrap();
        wait();
        frozen.send(()).unwrap();
        while !matches!(wait(), WaitStatus::Exited(..) | WaitStatus::Signaled(..)) {}
    });
    is_frozen.recv().unwrap();
    tracer
}

#[test]
#[ignore = "needs the right to trace a child process"]
fn a_hung_model_ends_the_process_and_a_series_that_hangs_it_twice_is_set_aside() {
    let (_host, receiver, config) = receiver();
    let config = format!("{config}\nmodel = {:?}", small_bundle());
    push(receiver.address, &study(1));
    for _ in 0..2 {
        // The analysis cannot begin until the model is frozen.
        let mut obstacle = receiver.session();
        obstacle.rows("begin; select from ctscribe.studies for no key update");
        let mut worker = Server::start(&format!("analysis_timeout_seconds = 3\n{config}"));
        let tracer = freeze_model(&worker);
        drop(obstacle);
        tracer.join().unwrap();
        assert!(!worker.wait() && worker.log().contains("an analysis hung"), "{}", worker.log());
    }
    let _worker = Server::start(&config);
    push(receiver.address, &study(2));
    receiver.await_rows(SERIES, &["declined|analysis-failed|64", "reported||64"]);
    let hangs = "select detail from audit.events where kind = 'analysis-hung'";
    assert_eq!(receiver.rows(hangs), ["its analysis took over 3 s"; 2]);
    succeeds(&mut receiver.command(RERUN));
    receiver.await_rows(SERIES, &["reported||64"; 2]);
}
