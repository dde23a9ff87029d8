//! Users, passwords, sessions and tokens.

use std::path::Path;
use std::process::Command;
use std::{env, iter, thread};

use itertools::Itertools;
use reqwest::Method;
use serde_json::json;

use super::site::Site;

const NIL: &str = "00000000-0000-0000-0000-000000000000";

#[test]
fn the_first_start_names_the_one_command_that_leads_in() {
    let site = Site::start("data_dir = \"it's here\"");
    site.server.await_log("for a password to it, run: ");
    site.get("/login").assert(200, "ctscribe admin add NAME --data-dir");
    site.log_in("admin", "admin").assert(403, "is wrong");

    let log = site.server.log();
    let command = log.split_once("run: ").unwrap().1.lines().next().unwrap();
    let folder = Path::new(env!("CARGO_BIN_EXE_ctscribe")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", folder).arg("-c").arg(command.replace("NAME", "Ada"));
    let password = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    let welcome = site.log_in(" ADA ", password.trim());
    assert!(welcome.header("set-cookie").ends_with("; Path=/; HttpOnly; SameSite=Strict"));
    let overview = site.request(Method::GET, "/").header("cookie", welcome.cookie());
    site.send(overview).assert(200, "No destination is set");
    assert!(!site.get("/login").text.contains("--data-dir"));
}

#[test]
fn nothing_is_shown_or_done_without_the_right_kind_of_pass() {
    let site = Site::start("");
    let ada = site.user(&["ada"]);
    let (cookie_name, session) = ada.cookie.split_once('=').unwrap();
    let routes = |list: &str| {
        let routes = list.split(", ").map(|it| it.split_once(' ').unwrap());
        routes
            .map(|(method, path)| (method.parse::<Method>().unwrap(), path.replace("ID", NIL)))
            .collect_vec()
    };
    let pages = "GET /, POST /resend, GET /series, POST /series, GET /export, GET /series/1, \
        POST /series/1/rerun, POST /series/1/resend, GET /statistics, GET /events, GET /account, \
        POST /account, POST /logout";
    for (method, path) in routes(pages) {
        let request = || site.request(method.clone(), &path);
        let misused = request().header("cookie", format!("{cookie_name}={}", ada.token));
        for answer in
            [request(), request().bearer_auth(&ada.token), misused].map(|it| site.send(it))
        {
            assert!(answer.header("location").starts_with("/login"), "{path}: {answer:?}");
        }
    }
    let api = "GET /status, GET /statistics, POST /search, POST /export, GET /series/1, \
        POST /series/1/rerun, GET /reports/ID, GET /reports/ID/views/axial, POST /resend, GET /events";
    for (method, path) in routes(api) {
        let request = || site.request(method.clone(), &format!("/api/v1{path}"));
        for request in
            [request(), request().header("cookie", &ada.cookie), request().bearer_auth(session)]
        {
            site.send(request).assert(401, r#"{"error":"Send a current token"#);
        }
    }
    ada.get("/nothing").assert(404, r#"{"error":"#);
    ada.get("/series/x").assert(400, r#"{"error":"#);
    ada.get("/search").assert(405, r#"{"error":"#);
    ada.page("/series/1").assert(404, "<p role=\"alert\">There is no such series.");

    site.log_in(&ada.password, "in the wrong field").assert(403, "is wrong");
    let stored = site.server.rows(
        "select it::text from ctscribe.users it union all select it::text from ctscribe.passes it \
         union all select it::text from ctscribe.login_tries it union all select it::text from audit.events it",
    );
    let written = stored.join("\n") + &site.server.log();
    assert!(written.contains("$argon2id$") && written.contains("as an unknown name"), "{written}");
    for secret in [&*ada.password, &ada.token, session] {
        assert!(!written.contains(secret) && !written.contains(&hex::encode(secret)));
    }
}

#[test]
fn sessions_and_tokens_end() {
    let site = Site::start("");
    let mut ada = site.user(&["ada"]);
    let age = |column: &str, by: &str| {
        site.server
            .rows(&format!("update ctscribe.passes set {column} = {column} - interval '{by}'"))
    };
    for (column, by, status) in [
        ("used_at", "29 min", 200),
        ("used_at", "29 min", 200),
        ("used_at", "31 min", 303),
        ("expires_at", "11 h", 200),
        ("expires_at", "1 h", 303),
    ] {
        age(column, by);
        assert_eq!(
            (ada.page("/").status, ada.get("/status").status),
            (status, 200),
            "{column} {by}"
        );
        if status == 303 {
            ada.cookie = site.log_in("ada", &ada.password).cookie();
        }
    }
    assert!(ada.submit("/logout", &[]).header("set-cookie").contains("Max-Age=0"));
    assert_eq!(ada.page("/").status, 303);
    age("expires_at", "365 days");
    assert_eq!(ada.get("/status").status, 401);

    ada.token = site.admin(&["token", "ada", "--days", "2"]);
    assert!(site.admin(&["list"]).starts_with("ada, a token until 2"));
    site.admin(&["revoke", "ada"]);
    assert_eq!(ada.get("/status").status, 401);

    let bob = site.user(&["bob"]);
    let password = site.admin(&["reset", "bob"]);
    assert_eq!((bob.page("/").status, site.log_in("bob", &bob.password).status), (303, 403));
    assert_eq!(site.log_in("bob", &password).status, 303);
    site.admin(&["remove", "bob"]);
    assert_eq!(
        (bob.post("/search", json!({})).status, site.log_in("bob", &password).status),
        (401, 403)
    );
    assert_eq!(
        site.server
            .rows("select kind from audit.events where detail ~ 'bob' order by event_id")
            .join(" "),
        "user-added token-added password-changed login-failed user-removed"
    );
}

#[test]
fn a_password_is_changed_only_with_the_old_one_and_to_a_long_one() {
    let site = Site::start("");
    let mut ada = site.user(&["ada"]);
    let (old, new) = (ada.password.clone(), "långt & säkert +1");
    let change =
        |old, new, again| ada.submit("/account", &[("old", old), ("new", new), ("again", again)]);
    change("wrong", new, new).assert(403, "is wrong");
    change(&old, new, "another long one").assert(400, "differ");
    change(&old, "too short", "too short").assert(400, "at least 12");
    let cookie = change(&old, new, new).cookie();
    assert_eq!(ada.page("/").status, 303);
    ada.cookie = cookie;
    ada.page("/account?changed").assert(200, "is changed");
    assert_eq!([&old, new].map(|it| site.log_in("ada", it).status), [403, 303]);

    let added = site.try_admin(&["add", "bob", "--password-stdin"], "from a script's file\r\n");
    assert!(added.status.success() && added.stdout.is_empty(), "{added:?}");
    assert_eq!(site.log_in("bob", "from a script's file").status, 303);
    for (arguments, message) in [
        (&["add", "Bob"][..], "is a user already"),
        (&["add", "two words"], "letters, digits"),
        (&["add", "eve", "--password-stdin"], "at least 12"),
        (&["token", "eve"], "no user is named"),
    ] {
        let refused = site.try_admin(arguments, "");
        assert!(String::from_utf8_lossy(&refused.stderr).contains(message), "{refused:?}");
        assert!(!refused.status.success() && refused.stdout.is_empty());
    }
}

#[test]
fn logins_are_limited_even_when_they_come_at_once() {
    let site = Site::start("");
    let (ada, bob) = (site.admin(&["add", "ada"]), site.admin(&["add", "bob"]));
    let guess = |name: &str, nth: usize| {
        let form = site.form("/login", &[("name", name), ("password", "a wrong password")]);
        // No proxy is declared, so this must not count.
        site.send(form.header("x-forwarded-for", format!("192.0.2.{nth}"))).status
    };
    for name in ["ada", "nobody"] {
        let statuses = thread::scope(|scope| {
            let guesses = (0..8).map(|nth| scope.spawn(move || guess(name, nth))).collect_vec();
            guesses.into_iter().map(|it| it.join().unwrap()).sorted().collect_vec()
        });
        assert_eq!(statuses, iter::repeat_n(403, 5).chain([429; 3]).collect_vec());
    }
    site.log_in("ada", &ada).assert(429, "too many tries");
    assert_eq!(site.log_in("bob", &bob).status, 303);

    assert!((0..20).all(|nth| guess(&format!("user{nth}"), nth) == 403));
    assert_eq!(site.log_in("bob", &bob).status, 429);
    site.server.rows("update ctscribe.login_tries set at = at - interval '5 min'");
    assert_eq!(site.log_in("ada", &ada).status, 303);
}
