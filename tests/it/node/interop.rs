//! dcmtk as the scanner, Orthanc as the PACS, psql as the admin.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use ctscribe::phantom::Phantom;
use tempfile::TempDir;

use super::eventually;
use super::server::Server;
use crate::model::small_bundle;

#[track_caller]
pub fn run(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().expect(program);
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{program}: {text}");
    text
}

pub struct Orthanc {
    process: Child,
    port: String,
    folder: TempDir,
}

impl Orthanc {
    fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        Self::at(address, serde_json::json!({}))
    }

    /// With these settings over the usual ones.
    pub fn at(address: SocketAddr, settings: serde_json::Value) -> Self {
        let folder = TempDir::new().unwrap();
        let mut config = serde_json::json!({
            "HttpServerEnabled": false,
            "DicomPort": address.port(),
            "DicomAlwaysAllowFind": true,
            "StorageDirectory": folder.path().join("files"),
            "IndexDirectory": folder.path().join("index"),
        });
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let file = folder.path().join("orthanc.json");
        fs::write(&file, config.to_string()).unwrap();
        let process = Command::new("Orthanc").arg(file).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| TcpStream::connect(address).map_err(|error| error.to_string()));
        Self { process, port: address.port().to_string(), folder }
    }
}

impl Drop for Orthanc {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[test]
#[ignore = "needs dcmtk, Orthanc, dicom3tools and psql"]
fn a_series_from_storescu_is_reported_into_its_study_in_orthanc() {
    let (orthanc, scan) = (Orthanc::start(), TempDir::new().unwrap());
    let config = format!(
        "model = {:?}\ndestinations.pacs.address = 'ORTHANC@127.0.0.1:{}'",
        small_bundle(),
        orthanc.port
    );
    let server = Server::start(&config);
    Phantom::default().write(scan.path()).unwrap();
    let (port, scan) = (server.address.port().to_string(), scan.path().to_str().unwrap());
    run("echoscu", &["-aec", "CTSCRIBE", "127.0.0.1", &port]);
    run("storescu", &["-aec", "ORTHANC", "+sd", "127.0.0.1", &orthanc.port, scan]);
    // Each resend is in another encoding, and must be known for the same images.
    for encoding in
        ["--propose-little", "--propose-implicit", "--propose-big", "--propose-deflated"]
    {
        run("storescu", &["-aec", "CTSCRIBE", "+sd", "+C", encoding, "127.0.0.1", &port, scan]);
    }
    server.await_rows("select state from audit.deliveries", &["delivered"; 3]);
    let sql = "select outcome, instances, (select count(*) from audit.findings) from audit.series";
    assert_eq!(run("psql", &[&server.url, "-XAtc", sql]), "reported|64|18\n");

    let keys = [
        "-k",
        "QueryRetrieveLevel=STUDY",
        "-k",
        "ModalitiesInStudy",
        "-k",
        "NumberOfStudyRelatedInstances",
    ];
    let found = run(
        "findscu",
        &[&["-S", "-aec", "ORTHANC", "127.0.0.1", &orthanc.port], &keys[..]].concat(),
    );
    assert_eq!(found.matches("Find Response").count(), 1, "{found}");
    assert!(found.contains("[CT\\OT\\SR") && found.contains("[67]"), "{found}");

    let stored = walkdir::WalkDir::new(orthanc.folder.path().join("files")).into_iter().flatten();
    let is_narrative = |file: &Vec<u8>| ctscribe::sr::narrative_text(file).is_ok();
    let narrative = stored
        .into_iter()
        .find(|it| fs::read(it.path()).is_ok_and(|file| is_narrative(&file)))
        .unwrap();
    let narrative = narrative.path().to_str().unwrap();
    assert!(!run("dciodvfy", &[narrative]).contains("Error"));
    assert!(run("dsrdump", &[narrative]).contains("Impression"));
}
