//! SeaweedFS as an S3 server. It listens on loopback alone, and reports to nobody.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use ctscribe::config::Config;
use ctscribe::spool::Spool;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Running, free_ports};
use crate::node::eventually;

pub const SECRET: &str = "a-secret-for-one-test";
/// Each has a port for HTTP and one for gRPC.
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

pub struct Seaweed {
    /// The lines of a configuration file that use its bucket.
    pub config: String,
    pub spool: Spool,
    pub runtime: Runtime,
    process: Running,
    ports: [u16; 8],
    _folder: TempDir,
}

impl Seaweed {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name);
        let identity = json!({
            "name": "node",
            "credentials": [{"accessKey": "node", "secretKey": SECRET}],
            "actions": ["Read", "Write", "List"],
        });
        fs::write(path("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
        fs::write(path("secret"), format!("{SECRET}\n")).unwrap();

        let ports: [u16; 8] = free_ports();
        let [master, master_grpc, .., s3, _] = ports;
        let flags = PARTS
            .into_iter()
            .flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let mut weed = Command::new("weed");
        weed.current_dir(folder.path()).args(["-logtostderr=true", "server", "-dir=.", "-s3"]);
        weed.args(["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        weed.args(flags.zip(ports).map(|(flag, port)| format!("{flag}={port}")));
        weed.args(["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.peers=none"]);
        weed.args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]);
        weed.args(["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]);
        let process = Running(weed.stderr(File::create(path("log")).unwrap()).spawn().unwrap());
        let log = || fs::read_to_string(path("log")).unwrap();
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", s3)).map_err(|_| log()));

        let mut shell = Command::new("weed");
        shell.current_dir(folder.path()).arg("shell");
        shell.arg(format!("-master=127.0.0.1:{master}.{master_grpc}"));
        let mut shell = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        shell.stdin.take().unwrap().write_all(b"s3.bucket.create -name spool\n").unwrap();
        assert!(shell.wait().unwrap().success());

        let config = format!(
            "\n[s3]\nendpoint = 'http://127.0.0.1:{s3}'\nallow_http = true\nbucket = 'spool'\n\
             access_key_id = 'node'\nsecret_access_key_file = {:?}\n",
            path("secret")
        );
        let spool = toml::from_str::<Config>(&config).unwrap().open_spool().unwrap();
        let runtime = Runtime::new().unwrap();
        eventually(|| runtime.block_on(spool.probe()).map_err(|it| format!("{it}\n{}", log())));
        Self { config, spool, runtime, process, ports, _folder: folder }
    }

    pub fn kill(&mut self) {
        self.process.0.kill().unwrap();
        self.process.0.wait().unwrap();
    }
}

/// It has no setting for where these sockets go.
impl Drop for Seaweed {
    fn drop(&mut self) {
        for (part, ports) in PARTS.iter().zip(self.ports.chunks(2)) {
            fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", ports[1])).ok();
        }
    }
}
