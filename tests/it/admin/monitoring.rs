//! Health, readiness and metrics.

use ctscribe::phantom::Phantom;

use super::site::Site;
use crate::node::pacs::Pacs;
use crate::node::server::Server;

#[test]
fn metrics_count_the_work_and_name_no_patient() {
    let pacs = Pacs::start();
    let site = Site::start(&pacs.destination(r#"'the "main" one'"#));
    let phantom = Phantom::default();
    site.receive(phantom.clone());
    site.receive(Phantom { series: 2, slices: 32, ..Phantom::default() });
    site.log_in("nobody", "wrong");
    site.get("/ready").assert(200, "ready");
    let metrics = site.get("/metrics");
    for line in [
        "database_up 1",
        r#"associations_total{result="accepted"} 2"#,
        &format!(r#"instances_total{{result="accepted"}} {}"#, phantom.slices + 32),
        r#"stage_seconds_count{stage="total"} 2"#,
        r#"delivery_attempts_total{destination="the \"main\" one",state="delivered"} 3"#,
        r#"logins_total{result="refused"} 1"#,
        r#"decided_series{outcome="reported"} 1.0"#,
        r#"decided_series{outcome="declined",reason="slices-too-thick"} 1.0"#,
        r#"open_series{state="analysing"} 0.0"#,
        r#"pending_deliveries{destination="the \"main\" one"} 0.0"#,
        r#"processes{role="all"} 1.0"#,
    ] {
        metrics.assert(200, &format!("\nctscribe_{line}\n"));
    }
    assert!(!metrics.text.contains("PHANTOM") && !metrics.text.contains(&phantom.series_uid()));

    let manual = include_str!("../../../docs/admin.md");
    for line in metrics.text.lines().filter_map(|it| it.strip_prefix("# TYPE ctscribe_")) {
        let name = line.split(' ').next().unwrap();
        assert!(manual.contains(&format!("`{name}")), "{name} is not in the manual");
    }
}

#[test]
fn a_full_disk_or_a_lost_database_makes_a_live_node_unready() {
    let mut host = Server::start("");
    let site = Site::start(&format!(
        "database_url = {:?}\nmin_free_megabytes = 4000000000\nspool_dir = {:?}",
        host.url,
        host.data_dir().join("spool")
    ));
    site.get("/ready").assert(503, "the disk is nearly full");
    assert!(host.terminate());
    std::thread::scope(|scope| {
        scope.spawn(|| site.get("/ready").assert(503, "the database does not answer"));
        site.get("/metrics").assert(200, "\nctscribe_database_up 0\n");
        site.get("/health").assert(200, "ok");
    });
}
