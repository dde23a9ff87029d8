//! When a series is complete, and which one a study is reported from.

use std::{fs, thread};

use ctscribe::phantom::Phantom;
use ctscribe::{series, sr};
use dicom_core::{PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;
use dicom_ul::pdu::{AbortRQSource, Pdu};

use super::pacs::Pacs;
use super::scanner::{CT, Scanner, context, file_fragments, push, request, with};
use super::server::Server;
use crate::model::small_bundle;

const SERIES: &str =
    "select state, outcome, reason, instances from audit.series order by series_id";
const REPORTS: &str = "select count(*) from audit.reports";

#[test]
fn a_pushed_series_becomes_a_draft_in_pacs_and_rows_in_the_audit() {
    let pacs = Pacs::start();
    let server =
        Server::start(&format!("model = {:?}{}", small_bundle(), pacs.destination("pacs")));
    let (phantom, files) = (Phantom::default(), Phantom::default().files());
    push(server.address, &files);

    let objects = pacs.await_objects(3);
    let classes: Vec<_> = objects.iter().map(|it| it.class.as_str()).collect();
    assert_eq!(classes, sr::Kind::DEFAULT.map(sr::Kind::sop_class_uid));
    let (source, report) =
        (series::identify(&files[0]).unwrap(), series::identify(&objects[0].file).unwrap());
    assert_eq!((report.study_uid, &report.patient_id), (source.study_uid, &source.patient_id));

    let delivered =
        ["measurements|pacs|delivered|1", "narrative|pacs|delivered|1", "picture|pacs|delivered|1"];
    server.await_rows(
        "select kind, destination, state, attempts from audit.deliveries order by 1",
        &delivered,
    );
    assert_eq!(
        server.rows("select series_uid, outcome, instances, sender_ae_title, host(sender_address) from audit.series"),
        [format!("{}|reported|64|CT1|127.0.0.1", phantom.series_uid())]
    );
    assert_eq!(server.rows("select count(*), count(sentence) from audit.findings"), ["18|5"]);
    assert_eq!(
        server.rows("select narrative, is_current, lung_volume_ml > 1000 from audit.reports"),
        [format!("{}|t|t", sr::narrative_text(&objects[0].file).unwrap())]
    );
    assert_eq!(
        server.rows(
            "select kind from audit.events where kind <> 'association-accepted' order by event_id"
        ),
        [
            "node-started",
            "receiving",
            "analysed",
            "reported",
            "delivered",
            "delivered",
            "delivered"
        ]
    );
    assert!(!source.patient_id.is_empty() && !server.log().contains(&source.patient_id));
}

#[test]
fn a_study_is_reported_only_once_it_is_quiet() {
    let server = Server::start("quiet_seconds = 1000");
    push(server.address, &Phantom::default().files());
    server.await_rows(SERIES, &["waiting|||64"]);
    server.await_rest();
    assert_eq!(server.rows(REPORTS), ["0"]);
    server.pass_time("1000s");
    server.await_rows(SERIES, &["done|reported||64"]);
    assert_eq!(server.spooled("reports").len(), 3);
}

#[test]
fn an_association_for_each_image_is_not_an_analysis_for_each() {
    let server = Server::start("quiet_seconds = 1000");
    for file in Phantom::default().files().chunks(1) {
        push(server.address, file);
    }
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["analysing|||64"]);
    server.pass_time("1000s");
    server.await_rows(SERIES, &["done|reported||64"]);
    assert_eq!(server.rows("select count(*) from ctscribe.analyses"), ["1"]);
}

#[test]
fn an_open_transfer_holds_its_study_and_no_other() {
    let server = Server::start("");
    let thick = Phantom::default();
    let thin = Phantom { series: 2, slices: 96, ..thick.clone() }.files();
    let mut slow = Scanner::associate(server.address);
    slow.store_all(&thin[..10]);
    push(server.address, &thick.files());
    push(server.address, &Phantom { seed: 2, ..thick }.files());
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["receiving|||10", "waiting|||64", "done|reported||64"]);

    slow.store_all(&thin[10..]);
    slow.release();
    server.await_rows(
        SERIES,
        &["done|reported||96", "done|declined|not-selected|64", "done|reported||64"],
    );
    assert_eq!(server.rows(REPORTS), ["2"]);
}

#[test]
fn a_router_that_never_hangs_up_holds_only_what_it_is_sending() {
    let server = Server::start("");
    let mut router = Scanner::associate(server.address);
    router.store_all(&Phantom::default().files());
    router.store_all(&Phantom { seed: 2, ..Phantom::default() }.files());
    server.await_rows(SERIES, &["done|reported||64", "receiving|||64"]);
    router.echo();
    server.await_rows(SERIES, &["done|reported||64"; 2]);
}

#[test]
fn an_aborted_transfer_and_its_resends_make_one_report() {
    let server = Server::start("");
    let files = Phantom::default().files();
    let mut scanner = Scanner::associate(server.address);
    scanner.store_all(&files[..30]);
    scanner.send(Pdu::PData { data: file_fragments(CT, &files[30], 1000)[..4].into() });
    scanner.send(Pdu::AbortRQ { source: AbortRQSource::ServiceUser });
    server.await_rows(SERIES, &["waiting|||30"]);

    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| push(server.address, &files))));
    server.await_rows(SERIES, &["done|reported||64"]);
    // A router may touch up other attributes on the way.
    push(server.address, &[with(&files[5], tags::INSTITUTION_NAME, VR::LO, "Elsewhere")]);
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["done|reported||64"]);
    assert_eq!((server.rows(REPORTS), server.spooled("images").len()), (vec!["1".into()], 64));
}

#[test]
fn a_gap_is_waited_on_then_declined_and_a_straggler_still_mends_it() {
    let server = Server::start("");
    let mut files = Phantom::default().files();
    let straggler = files.remove(30);
    push(server.address, &files);
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["waiting|||63"]);
    server.pass_time("10min");
    server.await_rows(SERIES, &["done|declined|missing-slices|63"]);
    push(server.address, &[straggler]);
    server.await_rows(SERIES, &["done|reported||64"]);
}

#[test]
fn late_images_and_a_better_series_each_supersede_the_report() {
    let pacs = Pacs::start();
    let server = Server::start(&(pacs.destination("pacs") + "kinds = ['narrative']"));
    let long = Phantom { slices: 80, scanned_mm: -216.0..144.0, ..Phantom::default() };
    let files = long.files();
    push(server.address, &files[8..]);
    pacs.await_objects(1);
    push(server.address, &files[..8]);
    pacs.await_objects(2);
    push(server.address, &Phantom { series: 2, noise_hu: 5.0, ..long }.files());

    let objects = pacs.await_objects(3);
    let predecessor = |file: &[u8]| {
        let object = DefaultDicomObject::from_reader(&file[128..]).unwrap();
        let document = &object.get(tags::PREDECESSOR_DOCUMENTS_SEQUENCE)?.items().unwrap()[0];
        let (series, instance) = (tags::REFERENCED_SERIES_SEQUENCE, tags::REFERENCED_SOP_SEQUENCE);
        let uid = document.value_at((series, instance, tags::REFERENCED_SOP_INSTANCE_UID));
        Some(uid.unwrap().to_str().unwrap().into_owned())
    };
    let named: Vec<_> = objects.iter().map(|it| predecessor(&it.file)).collect();
    assert_eq!(named, [None, Some(objects[0].uid.clone()), Some(objects[1].uid.clone())]);
    assert_eq!(
        server.rows("select is_current from audit.reports order by created_at"),
        ["f", "f", "t"]
    );
    assert_eq!(server.rows(SERIES), ["done|declined|not-selected|80", "done|reported||80"]);
}

#[test]
fn a_study_gets_one_draft_from_a_series_in_scope_and_the_rest_get_reasons() {
    let server = Server::start(&format!("model = {:?}", small_bundle()));
    let series = |series, slices| Phantom { series, slices, ..Phantom::default() }.files();
    let with_contrast = series(1, 128)
        .into_iter()
        .map(|it| with(&it, tags::CONTRAST_BOLUS_AGENT, VR::LO, "Iodine"));
    let not_ct = with(&series(5, 1)[0], tags::MODALITY, VR::CS, "MR");
    let files = [
        with_contrast.collect(),
        series(2, 64),
        series(3, 96),
        series(4, 1),
        vec![not_ct],
        series(6, 32),
    ];
    push(server.address, &files.concat());
    server.await_rows(
        "select coalesce(reason, outcome) from audit.series order by series_id",
        &["not-selected", "not-selected", "reported", "not-a-volume", "not-ct", "slices-too-thick"],
    );
    assert_eq!(server.rows(REPORTS), ["1"]);
}

#[test]
fn a_known_uid_with_other_pixels_or_another_patient_replaces_nothing() {
    let server = Server::start("");
    let (reported, partial) =
        (Phantom::default().files(), Phantom { seed: 2, ..Phantom::default() }.files());
    push(server.address, &reported);
    server.await_rows(SERIES, &["done|reported||64"]);
    push(server.address, &partial[..40]);
    let contents = || {
        server
            .spooled("images")
            .into_iter()
            .map(|it| fs::read(it).unwrap())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = contents();

    let mut scanner = Scanner::associate(server.address);
    assert_eq!(scanner.store(&with(&reported[3], tags::PATIENT_ID, VR::LO, "other")), 0x0111);
    let blank = PrimitiveValue::U16(vec![0; 96 * 96].into());
    assert_eq!(scanner.store(&with(&partial[3], tags::PIXEL_DATA, VR::OW, blank)), 0x0111);
    assert!(contents() == before);
    // The rest may well be of the second scan, so no report is made of the mix.
    scanner.store_all(&partial[40..]);
    scanner.release();
    server.await_rows(SERIES, &["done|reported||64", "done|declined|inconsistent-series|64"]);
}

#[test]
fn a_report_that_later_images_contradict_is_flagged() {
    let server = Server::start("");
    let files = Phantom::default().files();
    push(server.address, &files);
    server.await_rows(REPORTS, &["1"]);
    let stranger = with(&files[3], tags::PATIENT_ID, VR::LO, "other\0\u{1}");
    push(server.address, &[with(&stranger, tags::SOP_INSTANCE_UID, VR::UI, "1.2.3")]);
    server.await_rows(SERIES, &["done|declined|inconsistent-series|65"]);
    assert_eq!(
        server.rows("select count(report_id) from audit.events where kind = 'report-outdated'"),
        ["1"]
    );
}

#[test]
fn our_own_objects_coming_back_are_acknowledged_and_ignored() {
    let pacs = Pacs::start();
    let server = Server::start(&pacs.destination("pacs"));
    push(server.address, &Phantom::default().files());
    for object in pacs.await_objects(3) {
        let mut request = request();
        request.presentation_contexts =
            vec![context(CT, &object.class, &[uids::EXPLICIT_VR_LITTLE_ENDIAN])];
        assert_eq!(Scanner::ask(server.address, request).0.store(&object.file), 0);
    }
    server.await_rest();
    assert_eq!(server.rows(SERIES), ["done|reported||64"]);
    assert_eq!((server.spooled("images").len(), pacs.offered().len()), (64, 3));
}
