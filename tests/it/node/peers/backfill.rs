//! `ctscribe backfill`: its dates, and archives that answer oddly.

use std::process::{Child, Stdio};

use bytes::Bytes;
use chrono::{Days, NaiveDate};
use ctscribe::dates::days;
use ctscribe::phantom::Phantom;
use ctscribe::series;
use dicom_core::VR;
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::archive::{Archive, object, text};
use super::{assert_has, said};
use crate::node::scanner::{number, push};
use crate::node::server::{Server, ctscribe};

const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 3, 14).unwrap();

#[test]
fn dates_are_read_as_people_type_them_and_never_guessed() {
    let read = |text| days(text, TODAY).map(|days| format!("{} {}", days.start(), days.end()));
    for text in [
        "Yesterday",
        " 1 day ago",
        "13.3.26",
        "13MAR2026",
        "3/13/2026",
        "13th Mar 2026",
        "2026/3/13",
    ] {
        assert_eq!(read(text).unwrap(), "2026-03-13 2026-03-13", "{text}");
    }
    for text in ["2024-02", "Feb 2024", "02/2024", "20240201-20240229", "1.2.2024 .. 2024-02"] {
        assert_eq!(read(text).unwrap(), "2024-02-01 2024-02-29", "{text}");
    }
    assert_eq!(read("2 weeks ago..today").unwrap(), "2026-02-28 2026-03-14");
    assert_has(&read("03/04/2026").unwrap_err(), &["2026-04-03", "2026-03-04"]);
    for text in ["", "2026", "2026-02-30", "soon", "2026-13", "..", "20260é1"] {
        assert!(read(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_form_of_a_day_gives_that_day(back in 0..15_000u64, noise in "\\PC{0,20}") {
        let day = TODAY - Days::new(back);
        for form in ["%F", "%Y%m%d", "%-d.%-m.%Y", "%d-%b-%Y", "%B %-d, %Y", "%Y.%m.%d"] {
            prop_assert_eq!(days(&day.format(form).to_string(), TODAY), Ok(day..=day));
        }
        days(&noise, TODAY).ok();
    }
}

fn start(server: &Server, args: &[&str]) -> Child {
    let mut command = server.command(&[&["backfill"], args].concat());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn study(uid: &str, date: &str, accession: &str) -> InMemDicomObject {
    object(&[
        (tags::STUDY_DATE, VR::DA, date),
        (tags::ACCESSION_NUMBER, VR::SH, accession),
        (tags::STUDY_INSTANCE_UID, VR::UI, uid),
    ])
}

fn series_of(uid: &str, modality: &str, instances: &str) -> InMemDicomObject {
    object(&[
        (tags::MODALITY, VR::CS, modality),
        (tags::SERIES_INSTANCE_UID, VR::UI, uid),
        (tags::NUMBER_OF_SERIES_RELATED_INSTANCES, VR::IS, instances),
    ])
}

/// Answers the search for one day with these scans, each a study of one series.
fn offer(archive: &Archive, scans: &[&[Bytes]]) {
    let identities = scans.iter().map(|files| series::identify(&files[0]).unwrap());
    let mut call = archive.accept();
    let asked = identities.clone().map(|it| study(&it.study_uid, "20250101", &it.accession));
    let query = call.find(asked.chain([study("1.2", "20250102", "X"), study("", "20250101", "Y")]));
    assert_eq!(text(&query.data, tags::STUDY_DATE), "20250101");
    assert_eq!(number(&query.command, tags::PRIORITY), 2);
    for (identity, files) in identities.zip(scans) {
        let ct = series_of(&identity.series_uid, "CT", &files.len().to_string());
        let query = call.find([ct, series_of("1.3", "SR", "1")]);
        assert_eq!(text(&query.data, tags::STUDY_INSTANCE_UID), identity.study_uid);
    }
    call.end();
}

/// Answers a C-MOVE, after sending these files. Returns the series that it asked for.
fn serve_move(archive: &Archive, server: &Server, files: &[Bytes], status: u16) -> String {
    let mut call = archive.accept();
    let request = call.next().unwrap();
    assert_eq!(text(&request.command, tags::MOVE_DESTINATION), "CTSCRIBE");
    call.answer(&request, 0xFF00, None);
    push(server.address, files);
    call.answer(&request, status, None);
    call.end();
    text(&request.data, tags::SERIES_INSTANCE_UID)
}

fn node_and(archive: &Archive) -> (Server, String) {
    (Server::start(""), format!("PACS@{}", archive.address()))
}

#[test]
fn only_what_the_node_lacks_is_fetched_and_a_move_that_breaks_off_is_completed() {
    let archive = Archive::new();
    let (server, pacs) = node_and(&archive);
    let [held, new] = [1, 2].map(|seed| Phantom { seed, ..Phantom::default() }.files());
    push(server.address, &held);
    let args = ["--pacs", &pacs, "--date", "1 January 2025"];

    let dry = start(&server, &[&args[..], &["--dry-run"]].concat());
    offer(&archive, &[&held, &new]);
    let (succeeded, output) = said(dry.wait_with_output().unwrap());
    assert_has(&output, &["1: skipped", "2: would fetch 1 series", "2 found, 1 to fetch"]);
    assert!(succeeded && server.rows("select from ctscribe.backfills").is_empty());

    for (files, status, expected) in
        [(&new[..9], 0xB000, "9 instances came but not all"), (&new[..], 0, "fetched 55 instances")]
    {
        let run = start(&server, &args);
        offer(&archive, &[&held, &new]);
        let asked = serve_move(&archive, &server, files, status);
        assert_eq!(asked, series::identify(&new[0]).unwrap().series_uid);
        let (succeeded, output) = said(run.wait_with_output().unwrap());
        assert_has(&output, &[expected]);
        assert_eq!(succeeded, status == 0);
    }
    server.await_rows("select outcome from audit.series", &["reported"; 2]);
    let events =
        "select actor like 'shell user %' from audit.events where kind = 'backfill-requested'";
    assert_eq!(server.rows(events), ["t", "t"]);

    // What retention has deleted comes again only if it is named.
    server.rows("update ctscribe.instances set spool_key = null");
    let by_day = start(&server, &args);
    offer(&archive, &[&new]);
    assert_has(&said(by_day.wait_with_output().unwrap()).1, &["1 skipped"]);
    let named = start(&server, &["--pacs", &pacs, "--accession", "2"]);
    let (identity, mut call) = (series::identify(&new[0]).unwrap(), archive.accept());
    call.find([study(&identity.study_uid, "20250101", "2")]);
    call.find([series_of(&identity.series_uid, "CT", "64")]);
    call.end();
    serve_move(&archive, &server, &new, 0);
    assert_has(&said(named.wait_with_output().unwrap()).1, &["fetched 64 instances"]);
}

#[test]
fn an_archive_that_does_not_know_the_node_or_sends_elsewhere_is_named_as_the_fault() {
    let archive = Archive::new();
    let (server, pacs) = node_and(&archive);
    let files = Phantom::default().files();
    for (status, expected) in [(0xA801, "does not know the AE title CTSCRIBE"), (0, "nothing came")]
    {
        let run = start(&server, &["--pacs", &pacs, "--date", "20250101"]);
        offer(&archive, &[&files]);
        serve_move(&archive, &server, &[], status);
        let (succeeded, output) = said(run.wait_with_output().unwrap());
        assert_has(&output, &[expected, "have CTSCRIBE registered there"]);
        assert!(!succeeded);
    }

    let run = start(&server, &["--pacs", &pacs, "--accession", "A1,A2"]);
    let mut call = archive.accept();
    call.find([study("1.2", "20250101", "A10")]);
    call.end();
    let mut call = archive.accept();
    let query = call.next().unwrap();
    assert_eq!(text(&query.data, tags::ACCESSION_NUMBER), "A2");
    call.answer(&query, 0xA700, None);
    let (succeeded, output) = said(run.wait_with_output().unwrap());
    assert!(!succeeded && output.contains("cannot search") && output.contains("A700"), "{output}");
}

#[test]
fn a_backfill_waits_for_live_studies_and_its_analyses_go_last() {
    let archive = Archive::new();
    let (server, pacs) = node_and(&archive);
    let [live, old] = [1, 2].map(|seed| Phantom { seed, ..Phantom::default() }.files());
    // Analyses are queued for tomorrow, until time is passed.
    server.rows(
        "create function hold() returns trigger language plpgsql as $$ begin
             if new.key like 'analyse%' then new.run_at = now() + '1 day'; end if; return new;
         end $$;
         create trigger hold before insert on graphile_worker._private_jobs
         for each row execute function hold()",
    );
    let priorities = "select priority from graphile_worker.jobs where task_identifier = 'analyse'";
    push(server.address, &live);
    assert_eq!(server.rows(priorities), ["0"]);

    let run = start(&server, &["--pacs", &pacs, "--from", "2025-01-01", "--to", "2025-01-01"]);
    offer(&archive, &[&old]);
    server.await_rows(
        "select count(*) > 0 from pg_stat_activity
         where pid <> pg_backend_pid() and query like '%backfills where series_uid = series.%'",
        &["t"],
    );
    assert!(server.rows("select from ctscribe.backfills").is_empty());
    server.pass_time("2 days");
    serve_move(&archive, &server, &old, 0);
    assert!(run.wait_with_output().unwrap().status.success());
    server.await_rows(priorities, &["1"]);
}

#[test]
fn what_cannot_work_is_refused_before_any_call() {
    let folder = tempfile::TempDir::new().unwrap();
    let pacs = format!("PACS@{}", super::unused_address());
    for (args, expected) in [
        (&["--date", "today"][..], "name the archive with --pacs"),
        (&["--pacs", &pacs], "--date"),
        (&["--pacs", &pacs, "--accession", "*"], "has no *"),
        (&["--pacs", &pacs, "--date", "2199-01-01"], "in the future"),
        (&["--pacs", &pacs, "--from", "today", "--to", "yesterday"], "is after the last"),
        (&["--pacs", &pacs, "--date", "today"], "start the node first"),
        (&["--pacs", &pacs, "--date", "today", "--dry-run"], "cannot connect"),
    ] {
        let output = ctscribe().arg("backfill").args(args).current_dir(&folder).output().unwrap();
        let (succeeded, output) = said(output);
        assert!(!succeeded && output.contains(expected), "{args:?}: {output}");
    }
}
