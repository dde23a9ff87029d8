//! The demo that stays.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::node::server::ctscribe;

#[test]
fn the_demo_stays_with_its_admin_page_until_it_is_interrupted() {
    let mut demo = ctscribe().args(["demo", "--stay"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let invitation = lines.find(|line| line.starts_with("Log in at")).unwrap_or_default();
    let reached = invitation.split(['/', ' ']).nth(5).map(TcpStream::connect);
    kill(Pid::from_raw(demo.id() as i32), Signal::SIGINT).unwrap();
    assert!(demo.wait().unwrap().success());
    assert!(reached.is_some_and(|it| it.is_ok()), "{invitation}");
}
