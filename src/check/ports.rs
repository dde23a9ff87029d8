//! Whether the node can open its ports, and what it shows on them.

use std::io::ErrorKind;
use std::net::SocketAddr;

use tokio::net::TcpListener;

use super::{Verdict, certificate};
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::tls;

pub async fn check(config: &Config) -> Vec<(&'static str, Verdict)> {
    let mut ports = Vec::new();
    if config.role.receives() {
        ports.extend(config.dicom_ports().into_iter().map(|(at, tls)| ("DICOM port", at, tls)));
        ports.extend(
            config.dicomweb.iter().map(|web| ("STOW-RS port", web.listen, web.tls.clone())),
        );
    }
    let admin = config.admin.listen.filter(|_| config.admin.enabled);
    ports.extend(admin.map(|address| ("admin port", address, config.admin.tls.clone())));
    let mut verdicts = Vec::new();
    for (name, address, tls) in ports {
        verdicts.push((name, port(config, address).await));
        verdicts.extend(tls.map(|files| (name, identity(&files))));
    }
    let credentials = config.dicomweb.iter().flat_map(|web| &web.credentials);
    let unreadable = credentials.filter_map(|it| it.header().err());
    verdicts.extend(unreadable.map(|error| ("STOW-RS port", Verdict::of(Err(error)))));
    verdicts
}

async fn port(config: &Config, address: SocketAddr) -> Verdict {
    let Err(error) = TcpListener::bind(address).await else {
        return Verdict::ok(format!("{address} is free"));
    };
    match error.kind() {
        ErrorKind::AddrInUse if DataDir::is_claimed(&config.data_dir) => Verdict::warning(format!(
            "{address} is in use, and the node runs. Unless the node was started with that \
                 address, another program has it"
        )),
        ErrorKind::AddrInUse => Verdict::failure(format!(
            "{address} is in use, and no node runs in {}: stop what has it, or set another `listen`",
            config.data_dir.display()
        )),
        ErrorKind::PermissionDenied => Verdict::warning(format!(
            "this user may not listen on {address}: the node needs CAP_NET_BIND_SERVICE for it"
        )),
        _ => Verdict::failure(format!(
            "cannot listen on {address}: {error}. Set `listen` to an address of this machine"
        )),
    }
}

fn identity(files: &tls::Server) -> Verdict {
    Verdict::of(files.acceptor().map(|_| certificate(&files.certificate)).map_err(Into::into))
}
