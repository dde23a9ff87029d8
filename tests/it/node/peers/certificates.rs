//! Certificates and keys for one test.

use std::fs;
use std::path::PathBuf;

use ctscribe::tls;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use tempfile::TempDir;

/// `NAME.crt` and `NAME.key` of: `ca`; `node`, `peer`, `expired` and `elsewhere`, which it signed;
/// and `lone`, which signed itself and names no host, as scanners' certificates often do.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let make = |name: &str, mut params: CertificateParams, issuer: Option<&Issuer<KeyPair>>| {
            let key = KeyPair::generate().unwrap();
            params.distinguished_name.push(DnType::CommonName, name);
            let certificate = match issuer {
                Some(issuer) => params.signed_by(&key, issuer),
                None => params.self_signed(&key),
            };
            fs::write(folder.path(&format!("{name}.crt")), certificate.unwrap().pem()).unwrap();
            fs::write(folder.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
            Issuer::new(params, key)
        };
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let named = |host: &str| CertificateParams::new([host.into()]).unwrap();
        let mut expired = named("127.0.0.1");
        expired.not_after = date_time_ymd(2020, 1, 1);
        make("lone", authority.clone(), None);
        let ca = make("ca", authority, None);
        make("node", named("127.0.0.1"), Some(&ca));
        make("peer", named("127.0.0.1"), Some(&ca));
        make("elsewhere", named("pacs.example"), Some(&ca));
        make("expired", expired, Some(&ca));
        folder
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    /// An inline table with one's own certificate and key, and `setting` naming whom one trusts.
    pub fn table(&self, own: &str, setting: &str, trusted: &str) -> String {
        let [certificate, key, trusted] = [(own, "crt"), (own, "key"), (trusted, "crt")]
            .map(|(name, end)| self.path(&format!("{name}.{end}")));
        format!("{{ certificate = {certificate:?}, key = {key:?}, {setting} = {trusted:?} }}")
    }

    pub fn client(&self, own: Option<&str>, trusted: &str) -> tls::Client {
        let file = |end| own.map(|name| self.path(&format!("{name}.{end}")));
        let ca = Some(self.path(&format!("{trusted}.crt")));
        tls::Client { ca, certificate: file("crt"), key: file("key") }
    }
}
