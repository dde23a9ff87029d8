//! Whether a destination answers, and would take what it is meant to get. Nothing is sent to it.

use std::net::IpAddr;
use std::time::Duration;

use dicom_dictionary_std::uids::{STORAGE_COMMITMENT_PUSH_MODEL, VERIFICATION};
use itertools::Itertools;
use tokio::net::lookup_host;

use super::{Verdict, certificate};
use crate::config::Config;
use crate::deliver::{Destination, OWN_SYNTAXES, Route};
use crate::dimse::{self, Command, Link, Operation, Status};
use crate::net::OPENING_TIMEOUT;
use crate::receive::{self, Peer};

pub async fn check(config: &Config, destination: &Destination) -> Vec<Verdict> {
    let timeout = Duration::from_secs(config.timeout_seconds.get().into()).min(OPENING_TIMEOUT);
    let address = &destination.address;
    let mut verdicts = match destination.route(&config.ae_title, timeout) {
        Err(error) => return vec![Verdict::of(Err(error))],
        Ok(Route::Web(web)) => vec![match web.probe().await {
            Ok(()) => Verdict::ok(format!("{address} answers STOW-RS, and lets this node in")),
            Err(error) => Verdict::failure(format!("{address}: {error}")),
        }],
        Ok(Route::Dimse(link)) => call(config, destination, &link).await.unwrap_or_else(|error| {
            vec![Verdict::failure(format!("{address}: {}", link.advise(&error)))]
        }),
    };
    verdicts
        .extend(destination.tls.iter().flat_map(|it| &it.certificate).map(|it| certificate(it)));
    verdicts
}

async fn call(
    config: &Config,
    destination: &Destination,
    link: &Link,
) -> Result<Vec<Verdict>, dimse::Error> {
    let Link { calling, called, .. } = link;
    let classes = destination.kinds.iter().map(|kind| kind.sop_class_uid()).chain([VERIFICATION]);
    let classes = classes.chain(destination.commitment.then_some(STORAGE_COMMITMENT_PUSH_MODEL));
    let proposals = classes.unique().map(|class| (class, OWN_SYNTAXES.into())).collect_vec();
    let mut association = link.associate(&proposals).await?;
    let accepted = association.contexts().iter().map(|it| it.sop_class_uid.clone()).collect_vec();
    let accepts = |class: &str| accepted.iter().any(|it| it == class);
    let echo = async {
        let Ok(context_id) = association.context_id(VERIFICATION, "C-ECHO") else {
            return Ok(None);
        };
        association
            .ask(context_id, Command::request(Operation::ECHO, VERIFICATION, ""), &[])
            .await?;
        association.response().await.map(Some)
    };
    let echoed = echo.await;
    let mut verdicts = vec![match association.end(echoed).await? {
        Some(Status::SUCCESS) => Verdict::ok(format!("{called} answers C-ECHO")),
        Some(status) => Verdict::failure(format!(
            "{called} answers C-ECHO with status {status}. Have {calling} added to the titles that it allows"
        )),
        None => Verdict::warning(format!("{called} answers, and does not offer C-ECHO")),
    }];

    let refused = destination.kinds.iter().filter(|kind| !accepts(kind.sop_class_uid()));
    verdicts.push(
        match refused.map(|kind| format!("{kind} ({})", kind.sop_class_uid())).join(", ") {
            none if none.is_empty() => {
                Verdict::ok(format!("it accepts {}", destination.kinds.iter().join(", ")))
            }
            refused => Verdict::failure(format!(
                "it does not accept {refused}. Have that allowed there, or choose other `kinds`"
            )),
        },
    );
    if accepts(STORAGE_COMMITMENT_PUSH_MODEL) {
        verdicts.push(way_back(config, link).await);
    } else if destination.commitment {
        verdicts.push(Verdict::failure(
            "it does not accept storage commitment. Have that allowed there, or take `commitment` off",
        ));
    }
    Ok(verdicts)
}

/// Whether the destination would be let in when it calls with a commitment's result.
async fn way_back(config: &Config, Link { called, .. }: &Link) -> Verdict {
    let ports = config.dicom_ports();
    let gets_in = |address: IpAddr| {
        let peer = Peer { ae_title: called.ae_title.clone(), address };
        ports.iter().any(|(port, tls)| {
            (address.is_loopback() || !port.ip().is_loopback())
                && receive::admit(&config.senders, &peer, tls.is_some()).is_ok()
        })
    };
    let mut addresses = lookup_host(&called.address).await.into_iter().flatten();
    if !config.role.receives() || addresses.any(|address| gets_in(address.ip())) {
        return Verdict::ok("it accepts storage commitment");
    }
    Verdict::warning(format!(
        "it accepts storage commitment, but cannot call back with the result. Add {} at {} to \
         `senders`, and `listen` where it can connect",
        called.ae_title,
        called.host()
    ))
}
