//! A node with its admin page, and requests to that.

use std::io::Write;
use std::process::{Output, Stdio};

use ctscribe::phantom::Phantom;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Method, RequestBuilder};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::node::eventually;
use crate::node::scanner::push;
use crate::node::server::Server;

/// Its time zone is UTC+05:30.
pub struct Site {
    pub server: Server,
    pub url: String,
    client: Client,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |it| it.to_str().unwrap())
    }

    /// The cookie that it sets, as a request gives it back.
    #[track_caller]
    pub fn cookie(&self) -> String {
        assert_eq!(self.status, 303, "{}", self.text);
        self.header("set-cookie").split(';').next().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert(&self, status: u16, text: &str) {
        assert!(
            self.status == status && self.text.contains(text),
            "not {status} {text:?}: {self:#?}"
        );
    }
}

impl Site {
    pub fn start(config: &str) -> Self {
        Self::trusting(config, Vec::new())
    }

    pub fn trusting(config: &str, certificates: Vec<Certificate>) -> Self {
        let server = Server::start_as(config, |mut serve| {
            serve.env("TZ", "IST-5:30");
            serve
        });
        let url = eventually(|| {
            let log = server.log();
            let line = log.split_once("the admin page is at ").and_then(|it| it.1.split_once('\n'));
            line.map(|(url, _)| url.to_owned()).ok_or(log)
        });
        ctscribe::tls::provider().as_ref().clone().install_default().ok();
        let client =
            Client::builder().no_proxy().redirect(Policy::none()).pool_max_idle_per_host(0);
        let client = client.tls_certs_only(certificates).build().unwrap();
        Self { server, url, client, runtime: Runtime::new().unwrap() }
    }

    /// Runs `ctscribe admin`.
    pub fn try_admin(&self, arguments: &[&str], input: &str) -> Output {
        let mut admin = self.server.command(&[&["admin"], arguments].concat());
        let admin = admin.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut admin = admin.spawn().unwrap();
        admin.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        admin.wait_with_output().unwrap()
    }

    #[track_caller]
    pub fn admin(&self, arguments: &[&str]) -> String {
        let output = self.try_admin(arguments, "");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Adds a user by these arguments, the first of which is the name, and logs them in.
    pub fn user(&self, arguments: &[&str]) -> User<'_> {
        let password = self.admin(&[&["add"], arguments].concat());
        let cookie = self.log_in(arguments[0], &password).cookie();
        User { site: self, token: self.admin(&["token", arguments[0]]), cookie, password }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = self.request(Method::POST, path).body(body);
        request.header("content-type", "application/x-www-form-urlencoded")
    }

    pub fn send(&self, request: RequestBuilder) -> Answer {
        self.runtime.block_on(async {
            let answer = request.send().await.unwrap();
            let (status, headers) = (answer.status().as_u16(), answer.headers().clone());
            let text = String::from_utf8_lossy(&answer.bytes().await.unwrap()).into_owned();
            Answer { status, headers, text }
        })
    }

    /// With no cookie and no token.
    pub fn get(&self, path: &str) -> Answer {
        self.send(self.request(Method::GET, path))
    }

    pub fn log_in(&self, name: &str, password: &str) -> Answer {
        self.send(self.form("/login", &[("name", name), ("password", password)]))
    }

    /// Sends a scan, and waits until all that follows from it has happened.
    pub fn receive(&self, phantom: Phantom) {
        push(self.server.address, &phantom.files());
        self.await_outcomes();
    }

    pub fn await_outcomes(&self) {
        self.server.await_rows("select count(*) from audit.series where state <> 'done'", &["0"]);
        self.server.await_rest();
    }
}

pub struct User<'a> {
    site: &'a Site,
    pub password: String,
    pub cookie: String,
    pub token: String,
}

impl User<'_> {
    pub fn page(&self, path: &str) -> Answer {
        self.site.send(self.site.request(Method::GET, path).header("cookie", &self.cookie))
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        self.site.send(self.site.form(path, fields).header("cookie", &self.cookie))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.site.send(self.api(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.site.send(self.api(Method::POST, path).json(&body))
    }

    fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.site.request(method, &format!("/api/v1{path}")).bearer_auth(&self.token)
    }
}
