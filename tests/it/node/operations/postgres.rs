//! A site's Postgres: over TLS, with a password, and as a role with no special rights.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use ctscribe::db::Cluster;
use nix::unistd::{Uid, User};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{Running, SERIES, fails, free_ports, study, succeeds};
use crate::node::scanner::push;
use crate::node::server::{Server, Session, ctscribe};

const PASSWORD: &str = "hunter2 @:/?#%";

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
#[ignore = "needs an installed Postgres"]
fn tls_is_verified_and_the_password_comes_from_a_file_and_is_never_shown() {
    let folder = tempfile::tempdir().unwrap();
    let account = Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
    let hand_over =
        |path: &_| chown(path, account.as_ref().map(|it| it.uid.as_raw()), None).unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
        path.display().to_string()
    };
    hand_over(&folder.path().to_owned());
    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &ours);
    let programs = Cluster::installed(folder.path()).unwrap().unwrap();
    let program = |name: &str| {
        let mut command = Command::new(programs.join(name));
        if let Some(user) = &account {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.current_dir(folder.path()).env("PGDATA", "data");
        command
    };
    succeeds(program("initdb").args(["--no-sync", "--auth=trust", "--username=dba", "-EUTF8"]));
    write("data/server.crt", &certificate.unwrap().pem());
    write("data/server.key", &key.serialize_pem());
    write("data/pg_hba.conf", "local all dba trust\nhostssl all all 127.0.0.1/32 scram-sha-256");
    let [port] = free_ports();
    let mut postgres = program("postgres");
    postgres.args(["-l", "-h", "127.0.0.1", "-p", &port.to_string(), "-k"]).arg(folder.path());
    let _postgres = Running(postgres.stderr(Stdio::null()).spawn().unwrap());
    let socket = folder.path().display();
    let mut dba =
        Session::open(&format!("postgres:///postgres?host={socket}&port={port}&user=dba"));
    dba.rows(&format!("create role node login password '{PASSWORD}'; create role reader"));
    dba.rows("create database site owner node");

    let url = |host: &str, root: &str| {
        format!("postgres://node@{host}:{port}/site?sslmode=verify-full&sslrootcert={root}")
    };
    let (root, other) =
        (write("ca.pem", &ours.pem()), write("other.pem", &authority("other").pem()));
    let server = Server::start(&format!(
        "database_url = '{}'\ndatabase_password_file = '{}'",
        url("127.0.0.1", &root),
        write("password", &format!("{PASSWORD}\r\n"))
    ));
    push(server.address, &study(1));
    let site = format!("postgres:///site?host={socket}&port={port}&user=dba");
    let mut session = Session::open(&site);
    crate::node::eventually(|| match session.rows(SERIES) {
        rows if rows == ["reported||64"] => Ok(()),
        _ => Err(server.log()),
    });
    let encrypted = "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid)
                     where usename = 'node'";
    assert_eq!(dba.rows(encrypted), ["t"]);
    let mut shown = server.log() + &succeeds(&mut server.command(&["db", "grant", "reader"]));
    assert_eq!(session.rows("set role reader; select count(*) from audit.reports"), ["1"]);

    let verify = |url: &str, password: &str| {
        let mut verify = ctscribe();
        verify.args(["audit", "verify", "--database-url", url]).env("PGPASSWORD", password);
        verify
    };
    shown += &succeeds(&mut verify(&url("127.0.0.1", &root), PASSWORD));
    shown += &fails(&mut verify(&url("127.0.0.1", &root), "hunter2"), "password authentication");
    shown += &fails(&mut verify(&url("127.0.0.1", &other), PASSWORD), "UnknownIssuer");
    shown += &fails(&mut verify(&url("localhost", &root), PASSWORD), "not valid for name");
    assert!(!shown.contains("hunter2"), "{shown}");
}
