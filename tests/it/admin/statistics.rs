//! The tallies agree with the audit's views: after an upgrade, and after reruns on two nodes.

use std::thread;

use ctscribe::phantom::Phantom;
use itertools::Itertools;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use super::site::{Site, User};
use crate::model::small_bundle;
use crate::node::scanner::push;
use crate::node::server::Server;

/// 300 studies over 20 days, whose reports took n seconds. Every tenth has been replaced, and every
/// seventh series was sent again later.
const HISTORY: &str = "
    create temporary table given as
    select n, md5(n::text)::uuid as first, md5('again' || n)::uuid as second, now() - (n % 20 + 1) * interval '1 day' as at
    from generate_series(1, 300) as n;
    insert into ctscribe.studies (study_uid, patient_id, accession) select n, n, n from given;
    insert into ctscribe.series (study_id, series_uid, sender_ae_title, sender_address, first_received_at, last_received_at, outcome, reason, decided_at)
    select n, n || '.' || side, 'CT1', '192.0.2.1', at - interval '1 min', case when n % 7 = 0 then now() else at end,
        (array['reported', 'declined'])[side], (array[null, 'not-a-volume'])[side], now()
    from generate_series(1, 2) as side, given order by side, n;
    insert into ctscribe.instances select n, '1', 'none', 1, at from given;
    insert into ctscribe.analyses (id, series_id, revision, software_version, seconds, draft, rank, measurements)
    select id, n, revision, '0.1.0', '{}', '', '{0}', '{}' from given, lateral (values (first, 0), (second, 1)) as it (id, revision);
    insert into ctscribe.findings
    select id, label, 0.5, (series_id + revision) % length(label) = 0 from ctscribe.analyses, unnest('{Emphysema,Lung nodule}'::text[]) as label;
    insert into ctscribe.reports select first, n, null, at + n * interval '1 s' from given;
    insert into ctscribe.reports select second, n, first, now() from given where n % 10 = 0";

/// Compares each period's figures with what the views say.
#[track_caller]
fn assert_agree(site: &Site, user: &User) {
    for by in ["day", "week", "month"] {
        let period = format!("date_trunc('{by}', first_received_at at time zone 'UTC')::date");
        let expected = site.server.rows(&format!(
            "select {period}, coalesce(reason, outcome), count(*)::text from audit.series group by 1, 2
            union all
            select {period}, label, count(*) filter (where present) || '/' || count(*)
            from audit.findings join audit.reports using (report_id, series_uid) join audit.series using (series_uid)
            where is_current group by 1, 2"
        ));
        let statistics = user.get(&format!("/statistics?by={by}")).json();
        let entries = |value: &Value| value.as_object().unwrap().clone().into_iter();
        let shown = entries(&statistics["periods"]).flat_map(|(start, it)| {
            let outcomes =
                entries(&it["declined"]).chain([("reported".into(), it["reported"].clone())]);
            let outcomes =
                outcomes.filter(|it| it.1 != 0).map(|(key, count)| format!("{key}|{count}"));
            let rates = entries(&it["findings"])
                .map(|(label, it)| format!("{label}|{}/{}", it["flagged"], it["assessed"]));
            outcomes.chain(rates).map(move |line| format!("{start}|{line}"))
        });
        assert_eq!(shown.sorted().collect_vec(), expected.into_iter().sorted().collect_vec());
        user.page(&format!("/statistics?by={by}")).assert(200, "Lung nodule: the share of reports");
    }
}

#[test]
fn tallies_are_back_filled_and_stay_right_under_reruns_on_two_nodes() {
    let host = Server::start("");
    host.rows("create database released");
    let url = host.url.replace(":///postgres?", ":///released?");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = PgConnection::connect(&url).await.unwrap();
        let mut migrator = sqlx::migrate!();
        migrator.create_schema("ctscribe");
        migrator.dangerous_set_table_name("ctscribe.migrations");
        migrator.run_to(1, &mut connection).await.unwrap();
        sqlx::raw_sql(HISTORY).execute(&mut connection).await.unwrap();
    });
    let spool = host.data_dir().with_file_name("shared");
    let config =
        format!("database_url = {url:?}\nspool_dir = {spool:?}\nmodel = {:?}", small_bundle());
    let (site, other) = (Site::start(&config), Site::start(&config));
    let ada = site.user(&["ada"]);
    assert_agree(&site, &ada);
    let turnaround = || ada.get("/statistics").json()["total"]["turnaround"].take();
    assert_eq!(turnaround()["reports"], 300);
    for (name, exact) in [("median_seconds", 150.0), ("p95_seconds", 285.0)] {
        assert!(
            (turnaround()[name].as_f64().unwrap() / exact - 1.0).abs() < 0.025,
            "{}",
            turnaround()
        );
    }

    thread::scope(|scope| {
        for (seed, node) in
            (1..=4).zip([site.server.address, other.server.address].into_iter().cycle())
        {
            // The second series is the thinner, and takes the first one's place.
            let series = [(1, 64), (2, 72)].map(|(series, slices)| Phantom {
                seed,
                series,
                slices,
                ..Phantom::default()
            });
            scope.spawn(move || series.iter().for_each(|it| push(node, &it.files())));
        }
    });
    for id in site.server.rows("select series_id from audit.series where series_id > 600") {
        ada.post(&format!("/series/{id}/rerun"), json!({})).assert(202, "");
    }
    site.await_outcomes();
    assert_agree(&site, &ada);
    assert_eq!(turnaround()["reports"], 304);

    // Two folds at once, beside the nodes' own.
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let db = ctscribe::db::Db::connect(url.parse().unwrap()).await.unwrap();
        tokio::try_join!(db.fold_tallies(), db.fold_tallies()).unwrap();
    });
    site.server.await_rows("select count(*) from ctscribe.tally_changes", &["0"]);
    assert_agree(&site, &ada);
}
