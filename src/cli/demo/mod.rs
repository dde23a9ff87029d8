//! `ctscribe demo`: a scanner, a node and a PACS in one process, talking over loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use bytes::Bytes;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use crate::admin::{self, accounts};
use crate::config::Config;
use crate::deliver::{Address, Object, Route, Sent};
use crate::dimse::{self, Endpoint, Link, Status};
use crate::input::{self, Scan};
use crate::label::Label;
use crate::node::Node;
use crate::phantom::Phantom;
use crate::receive::{Incoming, Port, Receiver, Sink};
use crate::{model, sr};

const TIMEOUT: Duration = Duration::from_secs(60);
/// A small model that learned from phantoms, and whose scope is phantoms alone. `remake` trains it.
const BUNDLE: [(&str, &[u8]); 3] = [
    ("manifest.json", include_bytes!("bundle/manifest.json")),
    ("model.safetensors", include_bytes!("bundle/model.safetensors")),
    ("tokenizer.json", include_bytes!("bundle/tokenizer.json")),
];

#[derive(clap::Args)]
pub struct Args {
    /// The scan to push; without one, a phantom is generated
    dicom_dir: Option<PathBuf>,
    /// The model's bundle [default: the pulled model for DICOM_DIR, else a small one for phantoms]
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
    model: Option<PathBuf>,
    /// Keep the node running until Ctrl-C, with its admin page
    #[arg(long)]
    stay: bool,
}

/// A PACS that hands on whatever it is sent.
struct Pacs(mpsc::Sender<Bytes>);

impl Sink for Pacs {
    async fn store(&mut self, incoming: &mut Incoming<'_>) -> Result<Status, dimse::Error> {
        let file = incoming.head(usize::MAX).await?;
        Ok(if self.0.send(file).is_ok() { Status::SUCCESS } else { Status::OUT_OF_RESOURCES })
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let objects = match &args.dicom_dir {
        Some(folder) => read(folder)?,
        None => phantom().files().iter().map(Object::new).collect::<Result<_, _>>()?,
    };
    let data_dir = tempfile::TempDir::with_prefix("ctscribe-demo-")?;
    // A model of patients can make nothing of a phantom's caricatures.
    let model = args.model.clone().or_else(|| args.dicom_dir.as_ref().and(model::installed()));
    let model = model.map_or_else(|| unpack_bundle(data_dir.path()), Ok)?;
    super::block_on(async {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let port = Port::dicom(any_port, None).await?;
        let pacs: Endpoint =
            format!("PACS@{}", port.address()).parse().map_err(anyhow::Error::msg)?;
        let receiver = Receiver {
            ae_title: pacs.ae_title.clone(),
            senders: Vec::new(),
            archives: Vec::new(),
            db: None,
            max_associations: 4,
            timeout: TIMEOUT,
        };
        let (store, stored) = mpsc::channel();
        tokio::spawn(receiver.run(
            vec![port],
            move |_| Pacs(store.clone()),
            CancellationToken::new(),
        ));

        // Everything goes in one association, so there are no stragglers to wait for.
        let config = Config {
            listen: any_port,
            data_dir: data_dir.path().into(),
            model: Some(model),
            quiet_seconds: 0,
            patience_seconds: 0,
            admin: admin::Settings { enabled: args.stay, ..Default::default() },
            destinations: [("pacs".into(), Address::Dimse(pacs).into())].into(),
            ..Config::default()
        };
        let stopping = super::serve::told_to_stop()?;
        let ae_title = config.ae_title.clone();
        let node = Node::start(config).await?;
        let address = node.address().context("the node does not listen")?.to_string();
        let endpoint = Endpoint { ae_title, address };
        let show = async {
            push_and_show(&node, &endpoint, &objects, stored).await?;
            if args.dicom_dir.is_none() {
                let drawn = phantom().abnormalities.iter().join(", ");
                println!("\nThe model saw only the pixels. Drawn into this phantom: {drawn}.");
            }
            stay(&node).await
        };
        let result = tokio::select! {
            result = show => result,
            () = stopping => Ok(()),
        };
        node.stop().await.and(result)
    })
}

/// Never ends if the node has an admin page.
async fn stay(node: &Node) -> anyhow::Result<()> {
    let Some(url) = node.admin_url() else {
        println!("`ctscribe demo --stay` keeps the node running, and shows its admin page.");
        return Ok(());
    };
    let password = accounts::generate_password();
    accounts::add_user(node.db(), "demo", &password, false, &super::settings::user()).await?;
    println!("\nLog in at {url} as demo, with the password {}. Ctrl-C ends the demo.", password.0);
    std::future::pending().await
}

/// It is not among those that the model learned from.
fn phantom() -> Phantom {
    let abnormalities = [Label::Cardiomegaly, Label::PleuralEffusion, Label::Consolidation].into();
    Phantom { slices: 120, size: 256, abnormalities, ..Phantom::random(1, 0.0) }
}

fn unpack_bundle(parent: &Path) -> io::Result<PathBuf> {
    let folder = parent.join("bundle");
    fs::create_dir(&folder)?;
    BUNDLE.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?;
    Ok(folder)
}

fn read(folder: &Path) -> anyhow::Result<Vec<Object>> {
    let mut objects = Vec::new();
    for found in input::discover(&[folder.into()])? {
        let Scan::Dicom(files) = found.load()? else { continue };
        for (path, file) in found.files.iter().zip(files) {
            match Object::new(&file) {
                Ok(object) => objects.push(object),
                Err(declined) => {
                    tracing::warn!("cannot send {}: {}", path.display(), declined.detail)
                }
            }
        }
    }
    ensure!(!objects.is_empty(), "found no DICOM file to send in {}", folder.display());
    Ok(objects)
}

async fn push_and_show(
    node: &Node,
    endpoint: &Endpoint,
    objects: &[Object],
    stored: mpsc::Receiver<Bytes>,
) -> anyhow::Result<()> {
    let scanner = "SCANNER".parse().map_err(anyhow::Error::msg)?;
    let link = Link { calling: scanner, called: endpoint.clone(), tls: None, timeout: TIMEOUT };
    let answers = Route::Dimse(link).send(objects).await;
    let failures: Vec<_> = (answers.iter())
        .filter_map(|sent| match sent {
            Sent::Stored(_) => None,
            Sent::Retry(error) | Sent::Refused(error) => Some(error),
        })
        .collect();
    while !node.db().is_idle().await.context("cannot follow the node")? {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    println!("\nThe scanner sent {} instances to {endpoint}.", objects.len());
    if let Some(first) = failures.first() {
        println!("{} were not stored. Of the first: {first}.", failures.len());
    }
    for series in node.db().standings().await? {
        let outcome = match series.reason.zip(series.detail) {
            Some((reason, detail)) => format!("declined as {reason}: {detail}"),
            None => "reported".into(),
        };
        println!("Series {} ({} instances): {outcome}.", series.series_uid, series.instances);
    }
    let files: Vec<_> = stored.try_iter().collect();
    println!("PACS received {} objects.", files.len());
    for narrative in files.iter().filter_map(|file| sr::narrative_text(file).ok()) {
        println!("\n{narrative}");
    }
    Ok(())
}
