//! Eight senders, two receivers and two workers over one Postgres and one bucket, while each
//! process is killed at random, Postgres crashes and PACS goes away.
//!
//! `FAULT_STUDIES` and `FAULT_SEED` choose another run. The seed fixes the faults and how many
//! images come before each; what the processes are doing then is up to the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bytes::Bytes;
use ctscribe::phantom::Phantom;
use ctscribe::{series, sr};
use dicom_dictionary_std::tags;
use dicom_ul::pdu::{Pdu, write_pdu};
use fastrand::Rng;
use itertools::Itertools;
use memchr::memmem;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::seaweed::Seaweed;
use super::{new_database, study, succeeds};
use crate::node::eventually;
use crate::node::pacs::{Offered, Pacs};
use crate::node::scanner::{CT, Scanner, file_fragments, number, read_command, request};
use crate::node::server::Server;

const SENDERS: usize = 8;

#[derive(Debug, Clone, Copy)]
enum Fault {
    Receiver(usize),
    Worker(usize),
    Postgres,
    Pacs,
}

const FAULTS: [Fault; 6] = {
    use Fault::*;
    [Receiver(0), Receiver(1), Worker(0), Worker(1), Postgres, Pacs]
};

/// What the senders share.
struct Traffic {
    receivers: Mutex<[SocketAddr; 2]>,
    studies: u64,
    next_seed: AtomicUsize,
    acknowledged: AtomicUsize,
    /// The senders wait at this many images, so that they do not outrun the faults.
    allowed: AtomicUsize,
}

#[test]
#[ignore = "needs seaweedfs"]
fn every_acknowledged_image_is_kept_and_each_study_has_one_current_draft() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (studies, seed) = (setting("FAULT_STUDIES", 16), setting("FAULT_SEED", 1));
    let (s3, host, pacs) = (Seaweed::start(), Server::start(""), Pacs::start());
    let relay = Relay::to(pacs.address);
    let shared = format!(
        "database_url = '{}'\nquiet_seconds = 1\ndestinations.pacs.address = 'PACS@{}'{}",
        new_database(&host, "site"),
        relay.address,
        s3.config
    );
    let [receiver, worker] =
        ["receiver", "worker"].map(|role| format!("role = '{role}'\n{shared}"));
    let mut receivers = [(); 2].map(|()| Server::start(&receiver));
    let mut workers = [(); 2].map(|()| Server::start(&worker));

    let (mut rng, start) = (Rng::with_seed(seed), Instant::now());
    let images = studies as usize * Phantom::default().slices;
    let mut faults = FAULTS.repeat((studies as usize / 16).max(1));
    rng.shuffle(&mut faults);
    let thresholds = faults.iter().map(|_| rng.usize(1..images)).sorted().collect_vec();
    let traffic = Traffic {
        receivers: Mutex::new(receivers.each_ref().map(|it| it.address)),
        studies,
        next_seed: 1.into(),
        acknowledged: 0.into(),
        allowed: 0.into(),
    };
    thread::scope(|scope| {
        for sender in 0..SENDERS {
            let traffic = &traffic;
            scope.spawn(move || traffic.send_studies(sender));
        }
        for (index, (&fault, &threshold)) in faults.iter().zip(&thresholds).enumerate() {
            traffic.allowed.store(*thresholds.get(index + 1).unwrap_or(&images), SeqCst);
            eventually(|| match traffic.acknowledged.load(SeqCst) {
                count if count >= threshold => Ok(()),
                count => Err(format!("{count} images")),
            });
            match fault {
                Fault::Receiver(which) => {
                    receivers[which].kill();
                    receivers[which].restart(&receiver);
                    traffic.receivers.lock().unwrap()[which] = receivers[which].address;
                }
                Fault::Worker(which) => {
                    workers[which].kill();
                    workers[which].restart(&worker);
                }
                Fault::Postgres => crash_postgres(&host),
                Fault::Pacs => relay.go_away(Duration::from_millis(rng.u64(1000..4000))),
            }
        }
    });

    let node = &receivers[0];
    let (mut session, mut least) = (node.session(), usize::MAX);
    let unfinished = "select from audit.series where state <> 'done' union all
                      select from audit.deliveries where state <> 'delivered'";
    while least > 0 {
        least = eventually(|| match session.rows(unfinished).len() {
            left if left < least => Ok(left),
            left => Err(format!("{left} left\n{}", workers.iter().map(Server::log).join("\n"))),
        });
    }
    let offered = pacs.offered();
    (1..=studies).for_each(|seed| account_for(seed, node, &s3, &offered));
    for server in receivers.iter().chain(&workers) {
        succeeds(&mut server.command(&["audit", "verify"]));
    }
    println!(
        "{studies} studies and {images} images in {:.0?}, with the faults {:?}. {} objects were \
         offered to PACS. Events: {:?}",
        start.elapsed(),
        BTreeMap::from_iter(faults.iter().counts_by(|it| format!("{it:?}"))),
        offered.len(),
        node.rows("select kind, count(*) from audit.events group by 1 order by 1"),
    );
}

impl Traffic {
    /// An image that was acknowledged is never sent again, so one that the node loses stays lost.
    fn send_studies(&self, sender: usize) {
        let seeds = std::iter::repeat_with(|| self.next_seed.fetch_add(1, SeqCst) as u64);
        let mut turns = sender..;
        for seed in seeds.take_while(|&seed| seed <= self.studies) {
            let mut files = study(seed);
            eventually(|| {
                let address = self.receivers.lock().unwrap()[turns.next().unwrap() % 2];
                self.send(address, &mut files).ok_or_else(|| format!("{} unsent", files.len()))
            });
        }
    }

    fn send(&self, address: SocketAddr, files: &mut Vec<Bytes>) -> Option<()> {
        let mut scanner = Scanner::on(TcpStream::connect(address).ok()?);
        let mut ask = |pdus: Vec<Pdu>| {
            let mut bytes = Vec::new();
            pdus.iter().for_each(|pdu| write_pdu(&mut bytes, pdu).unwrap());
            scanner.stream.write_all(&bytes).ok()?;
            scanner.receive()
        };
        let Pdu::AssociationAC(_) = ask(vec![Pdu::AssociationRQ(request())])? else { return None };
        while let Some(file) = files.last() {
            eventually(|| {
                let may_go = self.acknowledged.load(SeqCst) < self.allowed.load(SeqCst);
                may_go.then_some(()).ok_or_else(|| "the next fault".into())
            });
            let fragments = file_fragments(CT, file, 65528).into_iter();
            let answer = ask(fragments.map(|it| Pdu::PData { data: vec![it] }).collect())?;
            let Pdu::PData { data } = answer else { return None };
            match number(&read_command(&data[0].data), tags::STATUS) {
                0 => files.pop(),
                0xA700 => return None,
                status => panic!("status {status:04X}"),
            };
            self.acknowledged.fetch_add(1, SeqCst);
        }
        ask(vec![Pdu::ReleaseRQ]);
        Some(())
    }
}

/// An immediate shutdown writes no checkpoint. The host starts it again, and it replays its log.
fn crash_postgres(host: &Server) {
    let file = host.data_dir().join("postgres/data/postmaster.pid");
    let pid = || fs::read_to_string(&file).ok()?.lines().next()?.parse::<i32>().ok();
    let old = pid().unwrap();
    kill(Pid::from_raw(old), Signal::SIGQUIT).unwrap();
    eventually(|| pid().filter(|&new| new != old).ok_or_else(|| host.log()));
    host.rows("select");
}

/// Each image is in the bucket as it was sent. Of the study's drafts in PACS, one is not named as
/// another's predecessor. That one is the audit's current report, and was made from every image.
fn account_for(seed: u64, node: &Server, s3: &Seaweed, offered: &[Offered]) {
    let phantom = Phantom { seed, ..Phantom::default() };
    let mut session = node.session();
    let of_series = format!("where series_uid = '{}'", phantom.series_uid());
    let keys = session.rows(&format!(
        "select spool_key from ctscribe.instances join audit.series using (series_id) {of_series}"
    ));
    let data_set = |file: &Bytes| series::data_set(file).unwrap().1;
    let kept = keys.iter().map(|key| data_set(&s3.runtime.block_on(s3.spool.get(key)).unwrap()));
    let files = phantom.files();
    assert!(kept.sorted().eq(files.iter().map(data_set).sorted()), "study {seed}");

    let is_ours =
        |it: &&Offered| series::identify(&it.file).unwrap().study_uid == phantom.study_uid();
    let objects: BTreeSet<_> =
        offered.iter().filter(is_ours).map(|it| (&it.class, &it.uid, &it.file)).collect();
    assert!(objects.iter().map(|it| it.1).all_unique(), "a retry sent other bytes");
    let drafts =
        objects.iter().filter(|it| it.0 == sr::Kind::Narrative.sop_class_uid()).collect_vec();
    let names = |file: &Bytes, uid: &str| memmem::find(file, uid.as_bytes()).is_some();
    let is_superseded = |uid| drafts.iter().any(|it| it.1 != uid && names(it.2, uid));
    let current = drafts.iter().filter(|it| !is_superseded(it.1)).collect_vec();
    let [(_, uid, draft)] = current[..] else { panic!("{} drafts of {seed}", current.len()) };
    let recorded = session.rows(&format!(
        "select sop_instance_uid from audit.deliveries join audit.reports using (report_id, series_uid)
         {of_series} and is_current and kind = 'narrative'"
    ));
    assert_eq!(recorded, [uid.as_str()]);
    assert!(files.iter().all(|it| names(draft, &series::identify(it).unwrap().sop_instance_uid)));
}

/// The way to PACS. While it is away, connections break, even in the middle of an object.
struct Relay {
    address: SocketAddr,
    is_away: Arc<AtomicBool>,
}

impl Relay {
    fn to(pacs: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), is_away: Arc::default() };
        let is_away = relay.is_away.clone();
        thread::spawn(move || {
            for node in listener.incoming().flatten().filter(|_| !is_away.load(SeqCst)) {
                let ends = [node, TcpStream::connect(pacs).unwrap()].map(Arc::new);
                for [from, to] in [ends.clone(), [ends[1].clone(), ends[0].clone()]] {
                    let is_away = is_away.clone();
                    thread::spawn(move || Self::pass(&from, &to, &is_away));
                }
            }
        });
        relay
    }

    fn pass(mut from: &TcpStream, mut to: &TcpStream, is_away: &AtomicBool) {
        let mut buffer = [0; 16 << 10];
        to.set_nodelay(true).ok();
        while let Ok(count @ 1..) = io::Read::read(&mut from, &mut buffer)
            && !is_away.load(SeqCst)
            && to.write_all(&buffer[..count]).is_ok()
        {}
        to.shutdown(Shutdown::Both).ok();
    }

    /// Returns at once, so that other faults fall into the absence.
    fn go_away(&self, time: Duration) {
        let is_away = self.is_away.clone();
        is_away.store(true, SeqCst);
        thread::spawn(move || {
            thread::sleep(time);
            is_away.store(false, SeqCst);
        });
    }
}
