//! Finding series, paging through them, and exporting them.

use itertools::Itertools;
use serde_json::{Value, json};

use super::site::{Site, User};

/// Adds a study with one declined series for each row of an accession, a patient ID and a time.
fn add(site: &Site, rows: &str) {
    site.server.rows(&format!(
        "with given as (select row_number() over () as n, * from ({rows}) as it (accession, patient_id, at)),
        study as (
            insert into ctscribe.studies overriding system value
            select n, '1.' || n, patient_id, accession from given)
        insert into ctscribe.series (
            id, study_id, series_uid, sender_ae_title, sender_address, first_received_at, outcome,
            reason, decided_at)
        overriding system value
        select n, n, '2.' || n, 'CT1', '192.0.2.1', at::timestamptz, 'declined',
            case when n % 2 = 0 then 'not-chest' else 'not-ct' end, now()
        from given"
    ));
}

fn ids(page: &Value) -> Vec<i64> {
    page["items"].as_array().unwrap().iter().map(|it| it["series_id"].as_i64().unwrap()).collect()
}

fn exported(user: &User, terms: Value) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(user.post("/export", terms).text.as_bytes())
        .records()
        .try_collect()
        .unwrap()
}

#[test]
fn ids_and_dates_are_found_as_people_type_them() {
    let site = Site::start("");
    let ada = site.user(&["ada"]);
    ada.page("/series").assert(200, "No series has come yet");
    let at = |month, day, hour, minute| format!("2026-{month}-{day} {hour}:{minute}+05:30");
    add(
        &site,
        &format!(
            "values ('AB 123', 'p-1', '{}'), ('20260304', 'ÅSA1', '{}'), ('', 'ab123', '{}'), ('A%', 'P_1', '{}'), ('', '', '{}')",
            at(3, 3, 23, 59),
            at(1, 1, 12, 0),
            at(3, 4, 0, 0),
            at(3, 4, 23, 59),
            at(4, 3, 12, 0)
        ),
    );
    for (terms, expected) in [
        (json!({}), &[5, 4, 3, 1, 2][..]),
        (json!({"text": " "}), &[5, 4, 3, 1, 2]),
        (json!({"text": "\u{a0}aB1 23\u{200b}\t"}), &[3, 1]),
        (json!({"accession": "ab123"}), &[1]),
        (json!({"patient_id": "AB123"}), &[3]),
        (json!({"text": "åsa1"}), &[2]),
        (json!({"text": "a%"}), &[4]),
        (json!({"text": "p_1"}), &[4]),
        (json!({"text": "AB12"}), &[]),
        (json!({"text": "1.3"}), &[3]),
        (json!({"text": "2.4"}), &[4]),
        (json!({"text": "4 March 2026"}), &[4, 3]),
        (json!({"text": "20260304"}), &[4, 3, 2]),
        (json!({"text": "3/4/2026"}), &[5, 4, 3]),
        (json!({"text": "2026-03", "status": "Not-CT"}), &[3, 1]),
        (json!({"from": "2026-03-04", "to": "4.3.2026"}), &[4, 3]),
        (json!({"to": "2026-03-03", "status": "declined"}), &[1, 2]),
        (json!({"status": "reported"}), &[]),
    ] {
        assert_eq!(ids(&ada.post("/search", terms.clone()).json()), expected, "{terms}");
    }
    for (terms, message) in [
        (json!({"from": "3/4/2026"}), "could be two dates"),
        (json!({"to": "soon"}), "is no date"),
        (json!({"from": "2026-03-05", "to": "2026-03-04"}), "after the last"),
        (json!({"status": "fine"}), "is one of in-progress"),
        (json!({"text": "a\0b"}), "characters of text"),
        (json!({"patient_id": " "}), "is empty"),
        (json!({"acession": "1"}), "unknown field"),
    ] {
        ada.post("/search", terms).assert(400, message);
    }
    ada.post("/export?accession=1", json!({})).assert(400, "unknown field");

    let address = ada.submit("/series", &[("text", "ab123")]).header("location").to_owned();
    assert!(address.starts_with("/series?search=") && !address.contains("ab123"));
    ada.page(&address).assert(200, "2 series, the newest first");
    let last = "select actor, kind, detail from audit.events order by event_id desc limit 1";
    assert_eq!(
        site.server.rows(last),
        [r#"ada|searched|for text "ab123", showing series 3 1; from 127.0.0.1"#]
    );
    assert_eq!(ada.page(&address.replace("series", "export")).text.lines().count(), 3);
    assert_eq!(site.server.rows(last), [r#"ada|exported|text "ab123"; from 127.0.0.1"#]);
    site.user(&["bob"]).page(&address).assert(404, "Search again");
    ada.submit("/series", &[("from", "soon")]).assert(400, "is no date");
    assert!(!site.server.log().to_lowercase().contains("ab123"));
}

#[test]
fn pages_and_exports_have_each_series_once_though_times_are_equal() {
    let site = Site::start("");
    let ada = site.user(&["ada"]);
    add(
        &site,
        "select 'A' || n, 'P', now() - n * 7 % 10 * interval '1 s' from generate_series(1, 2200) as n",
    );
    let first = ada.page("/series?status=not-chest").text;
    let older = first.split_once(r#"rel="next" href=""#).unwrap().1.split('"').next().unwrap();
    assert_eq!(older, "?status=not-chest&amp;before=1710");
    ada.page(&format!("/series{}", older.replace("&amp;", "&"))).assert(200, ">Series 1700<");
    let newest_first = |ids: std::iter::StepBy<std::ops::RangeInclusive<i64>>| {
        ids.sorted_by_key(|n| (n * 7 % 10, -n)).collect_vec()
    };
    for (terms, expected) in [
        (json!({}), newest_first((1..=2200).step_by(1))),
        (json!({"text": "p", "status": "not-chest"}), newest_first((2..=2200).step_by(2))),
    ] {
        let mut page = ada.post("/search", terms.clone()).json();
        let mut seen = ids(&page);
        while let Some(before) = page["next"].as_i64() {
            page = ada.post(&format!("/search?before={before}"), terms.clone()).json();
            assert_eq!(ids(&page).len(), 100);
            seen.extend(ids(&page));
        }
        assert_eq!(seen, expected);
        assert_eq!(
            exported(&ada, terms).iter().map(|it| it[0].parse::<i64>().unwrap()).collect_vec(),
            expected
        );
    }
}

#[test]
fn what_senders_write_stays_text_on_a_page_and_in_a_spreadsheet() {
    let site = Site::start("");
    let ada = site.user(&["ada"]);
    add(&site, r#"values ('=1+1', '<b id="x">', now()), (E'a,"b"\n@c', '-12', now())"#);
    let address = ada.submit("/series", &[("text", r#"<b id="x">"#)]).header("location").to_owned();
    for page in ["/series", "/series/1", &address, "/events"].map(|path| ada.page(path)) {
        page.assert(200, "&#60;b id=");
        assert!(!page.text.contains("<b id"));
    }
    let rows = exported(&ada, json!({}));
    let cells = rows.iter().map(|it| [&it[1], &it[2]]).collect_vec();
    assert_eq!(cells, [["a,\"b\"\n'@c", "-12"], ["'=1+1", r#"<b id="x">"#]]);
}
