//! The pages in Chromium.

use ctscribe::phantom::Phantom;

use super::site::Site;
use crate::model::pytorch::{python, stdout};
use crate::model::small_bundle;
use crate::node::pacs::Pacs;

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn an_admin_finds_exports_resends_and_reruns_in_chromium() {
    let pacs = Pacs::start();
    let site = Site::start(&format!("model = {:?}{}", small_bundle(), pacs.destination("pacs")));
    site.receive(Phantom { seed: 1, ..Phantom::default() });
    let password = site.admin(&["add", "ada"]);
    stdout(
        python("check_admin.py").args([&site.url, "ada", "PHANTOM-1"]).env("PASSWORD", password),
    );

    pacs.await_objects(9);
    let deeds = "
        select kind from audit.events where actor = 'ada' and kind !~ 'viewed|searched' order by event_id";
    assert_eq!(
        site.server.rows(deeds),
        ["logged-in", "exported", "delivery-resent", "rerun", "logged-out"]
    );
}
