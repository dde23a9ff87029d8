//! The node's sink: an instance is acknowledged once its file and its row are both durable.
//!
//! The two are written at once. A crash can leave a file that no row names, which does no harm, or
//! a row with no file, which is removed when its transfer lapses. Either way the sender tries again.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, warn};

use super::{Incoming, Peer, Sink};
use crate::causes::Causes;
use crate::db::{self, Added, Arrival, Db, Event, Instance, Transfer};
use crate::dimse::{self, Status};
use crate::outcome::Declined;
use crate::series::limits::MIN_SLICES;
use crate::series::{self, Identity};
use crate::spool::{self, Spool};
use crate::sr;

/// How long a second copy waits for the file of a first that came just before it.
const FIRST_COPY_WAIT: Duration = Duration::from_secs(5);
/// How much of an instance is held in memory to find its UIDs. The rest streams through.
pub(super) const HEAD_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Network(#[from] dimse::Error),
    #[error(transparent)]
    Spool(#[from] spool::Error),
    #[error(transparent)]
    Database(#[from] db::Error),
    #[error(transparent)]
    Unidentified(#[from] Declined),
    #[error("its SOP Instance UID came before, with another image or patient")]
    Conflict,
}

/// Files the instances of one association.
#[derive(Debug)]
pub struct Intake {
    db: Db,
    spool: Spool,
    peer: Peer,
    quiet: Duration,
    open: Option<Open>,
    /// The status and the series of the last instance that was refused.
    last_refusal: Option<(Status, Option<i64>)>,
}

/// The series that the peer is sending. Its study is held for as long as the lease is renewed.
#[derive(Debug)]
struct Open {
    series_uid: String,
    transfer: Transfer,
    instances: usize,
    _renewal: AbortOnDropHandle<()>,
}

impl Sink for Intake {
    async fn store(&mut self, incoming: &mut Incoming<'_>) -> Result<Status, dimse::Error> {
        match self.file(incoming).await {
            Ok(()) => Ok(Status::SUCCESS),
            Err(Error::Network(error)) => Err(error),
            Err(error) => Ok(self.refuse(error).await),
        }
    }

    async fn rest(&mut self) {
        if let Some(Open { transfer, instances, .. }) = self.open.take()
            && let Err(error) =
                self.db.close_transfer(transfer, debounce(self.quiet, instances)).await
        {
            warn!(series = transfer.series_id, "the transfer is left to lapse: {}", Causes(&error));
        }
    }
}

impl Intake {
    /// `quiet` is how long a study must be quiet before it is reported.
    pub fn new(db: Db, spool: Spool, peer: Peer, quiet: Duration) -> Self {
        Self { db, spool, peer, quiet, open: None, last_refusal: None }
    }

    async fn refuse(&mut self, error: Error) -> Status {
        let status = match error {
            Error::Unidentified(_) => Status::CANNOT_UNDERSTAND,
            Error::Conflict => Status::DUPLICATE_SOP_INSTANCE,
            _ => Status::OUT_OF_RESOURCES,
        };
        let known = self.open.as_ref().filter(|_| !matches!(error, Error::Unidentified(_)));
        let series_id = known.map(|open| open.transfer.series_id);
        // A sender that goes on despite a full disk must not fill the rest of it with events.
        let is_repeat = self.last_refusal.replace((status, series_id)) == Some((status, series_id));
        if is_repeat && status == Status::OUT_OF_RESOURCES {
            return status;
        }
        let detail = format!("status {status} to {}: {}", self.peer, Causes(&error));
        warn!("refused an instance with {detail}");
        if !matches!(error, Error::Database(_)) {
            // The log has it, even if the database cannot take it.
            self.db.note(Event::new("instance-refused", detail).series(series_id)).await.ok();
        }
        status
    }

    async fn file(&mut self, incoming: &mut Incoming<'_>) -> Result<(), Error> {
        let head = incoming.head(HEAD_BYTES).await?;
        let identity = series::identify(&head)?;
        if sr::is_ours(&identity.sop_instance_uid) {
            debug!("ignored a report of our own from {}", self.peer);
            return Ok(());
        }
        if let Err(error) = self.spool.check_room() {
            // The refusal is not to be recorded against the series before.
            if self.open.as_ref().is_some_and(|it| it.series_uid != identity.series_uid) {
                self.rest().await;
            }
            return Err(error.into());
        }
        let transfer = self.transfer(&identity).await?;
        self.open.iter_mut().for_each(|open| open.instances += 1);

        // Every copy gets a key of its own, so that nothing in the spool is ever replaced.
        let Identity { series_uid, sop_instance_uid, .. } = &identity;
        let folder = spool::images_of(series_uid);
        let key = format!("{folder}/{sop_instance_uid}-{:016x}.dcm", fastrand::u64(..));
        let mut writer = self.spool.writer(&key);
        let (mut piece, mut bytes) = (Some(head), 0);
        while let Some(next) = piece {
            bytes += next.len() as i64;
            writer.write(next).await?;
            piece = incoming.next().await?;
        }
        let (instance, start) = (Instance { key, bytes }, Instant::now());
        let adding = self.db.add_instance(transfer, sop_instance_uid, &instance);
        let (written, added) = tokio::join!(writer.finish(), adding);
        if written.is_err() && self.db.forget_instance(transfer, &instance.key).await.is_err() {
            self.open = None;
        }
        written?;
        let added = match added? {
            // After a write so slow that the transfer may have lapsed, the row may be gone again.
            _ if start.elapsed() > db::LEASE / 2 => self.add_again(&identity, &instance).await?,
            added => (transfer, added),
        };
        self.conclude(&identity, instance, added).await
    }

    /// Sees to it that an instance whose file was written has its row, or is a second copy.
    async fn conclude(
        &mut self,
        identity: &Identity,
        instance: Instance,
        mut added: (Transfer, Added),
    ) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            match added {
                (_, Added::New) => return Ok(()),
                (_, Added::Lapsed) => self.open = None,
                (_, Added::Known { key: Some(key) })
                    if start.elapsed() < FIRST_COPY_WAIT
                        && self.db.is_arriving(&key).await?
                        && !self.spool.has(&key).await? =>
                {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                (transfer, Added::Known { key }) => {
                    return self.merge(transfer, identity, key.as_deref(), instance).await;
                }
            }
            added = self.add_again(identity, &instance).await?;
        }
    }

    async fn add_again(
        &mut self,
        identity: &Identity,
        instance: &Instance,
    ) -> Result<(Transfer, Added), Error> {
        let transfer = self.transfer(identity).await?;
        // While no transfer held the study, a purge may have taken the file.
        if !self.spool.has(&instance.key).await? {
            return Err(spool::Error::Missing.into());
        }
        Ok((transfer, self.db.add_instance(transfer, &identity.sop_instance_uid, instance).await?))
    }

    /// The open transfer of an instance's series. Moving on to another series ends the last one,
    /// so a router that never hangs up holds only the study that it is sending.
    async fn transfer(&mut self, identity: &Identity) -> Result<Transfer, db::Error> {
        if let Some(open) = self.open.as_ref().filter(|it| it.series_uid == identity.series_uid) {
            return Ok(open.transfer);
        }
        let arrival = Arrival {
            identity,
            ae_title: &self.peer.ae_title.to_string(),
            address: &self.peer.address.to_string(),
        };
        // The next opens before the last closes, so that their study is held throughout.
        let transfer = self.db.open_transfer(&arrival).await?;
        self.rest().await;
        let db = self.db.clone();
        let renewal = tokio::spawn(async move { db.keep_open(transfer).await });
        let series_uid = identity.series_uid.clone();
        self.open = Some(Open {
            series_uid,
            transfer,
            instances: 0,
            _renewal: AbortOnDropHandle::new(renewal),
        });
        Ok(transfer)
    }

    /// Deals with a second copy of an instance. The first stays, unless its file is lost or purged.
    async fn merge(
        &self,
        transfer: Transfer,
        identity: &Identity,
        first_key: Option<&str>,
        second: Instance,
    ) -> Result<(), Error> {
        let first = match first_key {
            Some(key) => self.spool.get(key).await,
            None => Err(spool::Error::Missing),
        };
        let is_same = match first {
            Err(spool::Error::Missing) => {
                if self.db.replace_instance(transfer, identity, &second).await? {
                    return Ok(());
                }
                false
            }
            first => {
                let (first, second) = (first?, self.spool.get(&second.key).await?);
                tokio::task::spawn_blocking(move || is_resend(&first, &second))
                    .await
                    .unwrap_or(false)
            }
        };
        self.spool.delete(&second.key).await?;
        if is_same {
            return Ok(());
        }
        self.db.mark_conflict(transfer).await?;
        Err(Error::Conflict)
    }
}

/// How long after a transfer its series is analysed, unless another transfer begins. A sender that
/// opens an association for every image or two is given longer, since more are likely to come.
fn debounce(quiet: Duration, instances: usize) -> Duration {
    if instances < MIN_SLICES { quiet / 2 } else { (quiet / 10).min(Duration::from_millis(500)) }
}

/// Whether two files hold one object: byte for byte, or the same CT image of the same patient
/// after a router changed its encoding or its other attributes.
fn is_resend(first: &Bytes, second: &Bytes) -> bool {
    let owner = |file| series::identify(file).map(|it| (it.patient_id, it.study_uid));
    series::data_set(first) == series::data_set(second)
        || owner(first) == owner(second) && series::same_image(first, second)
}
