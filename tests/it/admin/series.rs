//! A series' page, rerun and resend, and the audit of it all.

use ctscribe::phantom::Phantom;
use ctscribe::sr;
use serde_json::json;

use super::site::Site;
use crate::model::small_bundle;
use crate::node::pacs::Pacs;

const DEEDS: &str = "
    select actor, kind from audit.events where series_uid is not null and actor in ('ada', 'bob')
    order by event_id";

#[test]
fn a_report_is_shown_as_pacs_got_it_and_can_be_resent_and_rerun() {
    let pacs = Pacs::start();
    let site = Site::start(&format!("model = {:?}{}", small_bundle(), pacs.destination("pacs")));
    let (ada, bob) = (site.user(&["ada"]), site.user(&["bob", "--read-only"]));
    site.receive(Phantom::default());
    site.receive(Phantom { series: 2, slices: 32, ..Phantom::default() });

    let series = ada.get("/series/1").json();
    let (report, sent) = (&series["report"], pacs.await_objects(3));
    let report_id = report["report_id"].as_str().unwrap();
    assert_eq!(report["narrative"], sr::narrative_text(&sent[0].file).unwrap());
    assert_eq!(report["findings"].as_array().unwrap().len(), 18);
    assert_eq!(
        [&series["delivery"], &series["other_series"][0]["reason"]],
        ["delivered", "slices-too-thick"]
    );
    assert_eq!(ada.get(&format!("/reports/{report_id}")).json(), *report);
    ada.get(&format!("/reports/{report_id}/views/axial")).assert(200, "PNG\r\n");
    let page = bob.page("/series/1");
    for line in report["impression"].as_str().unwrap().lines() {
        page.assert(200, &format!("<p>{line}</p>"));
    }
    assert!(!page.text.contains("Rerun") && !page.text.contains("Resend"));
    let declined = bob.page("/series/2");
    declined.assert(200, "slices of 5 mm or less");
    declined.assert(200, "last report is from <a href=\"/series/1\">");
    bob.page(&format!("/series/2?report={report_id}")).assert(404, "no such report");
    let export = ada.post("/export", json!({"status": "reported"}));
    export.assert(200, &format!(",{:.2},", report["measurements"]["mean_hu"].as_f64().unwrap()));

    let resend = json!({"report_id": report_id, "destination": "pacs"});
    bob.post("/resend", resend.clone()).assert(403, "only look");
    bob.submit("/resend", &[("destination", "pacs")]).assert(403, "only look");
    bob.submit("/series/1/rerun", &[]).assert(403, "only look");
    ada.post("/resend", json!({"report_id": report_id, "destination": "x"}))
        .assert(404, "delivery");
    assert_eq!(ada.post("/resend", resend).json()["objects"], 3);
    assert!(pacs.await_objects(6)[3..] == sent);
    ada.post("/series/1/rerun", json!({})).assert(202, "");
    pacs.await_objects(9);
    site.await_outcomes();
    assert_eq!(ada.get("/series/1").json()["report"]["predecessor_id"], report_id);
    ada.page(&format!("/series/1?report={report_id}")).assert(200, "has been replaced");

    let viewed = "ada|report-viewed";
    assert_eq!(
        site.server.rows(DEEDS),
        [
            viewed,
            viewed,
            viewed,
            "bob|report-viewed",
            "bob|series-viewed",
            "ada|delivery-resent",
            "ada|rerun",
            viewed,
            viewed
        ]
    );
    assert_eq!(ada.get("/events?kind=rerun&series_id=1").json()["items"][0]["actor"], "ada");
    let verified = site.server.command(&["audit", "verify"]).output();
    assert!(verified.as_ref().unwrap().status.success(), "{verified:?}");

    // What cannot be recorded is not shown.
    site.server.rows("alter table ctscribe.events add check (actor is null) not valid");
    for path in ["/series", "/series/1", "/series/2", "/export", "/events"] {
        ada.page(path).assert(503, "The database did not answer");
    }
    ada.get(&format!("/reports/{report_id}/views/axial")).assert(503, "error");
}

#[test]
fn what_was_given_up_is_seen_at_a_glance_and_resent_at_once() {
    let pacs = Pacs::start();
    let site = Site::start(&(pacs.destination("pacs") + "kinds = ['narrative']"));
    let ada = site.user(&["ada"]);
    (1..=3).for_each(|seed| site.receive(Phantom { seed, ..Phantom::default() }));
    site.server.rows(
        "update ctscribe.deliveries set state = 'failed', last_error = '<refused>' where id < 3",
    );
    ada.page("/").assert(200, "&#60;refused&#62;");
    assert_eq!(ada.get("/status").json()["destinations"][0]["failed"], 2);
    let failed =
        || ada.post("/search", json!({"status": "delivery-failed"})).json()["items"].take();
    assert_eq!([&failed()[0]["series_id"], &failed()[1]["series_id"]], [2, 1]);

    ada.post("/resend", json!({"destination": "pax"})).assert(404, "no such destination");
    assert_eq!(ada.submit("/resend", &[("destination", "pacs")]).header("location"), "/?resent=2");
    pacs.await_objects(5);
    site.await_outcomes();
    assert_eq!(failed(), json!([]));
    ada.page("/").assert(200, "Nothing needs attention");
}
