//! Starts a browser through its WebDriver server, and does what the standard leaves to each vendor.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use fantoccini::{Client, ClientBuilder, error::CmdError, wd::WebDriverCompatibleCommand};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::{PATIENCE, eventually};

#[derive(Clone, Copy)]
pub enum Vendor {
    Chromium,
    Firefox,
}

impl Vendor {
    /// The server, which picks a free port on loopback, and the words that come before that port in its log.
    fn server(self) -> (Command, &'static str) {
        let (name, arguments, announcement) = match self {
            Self::Chromium => ("chromedriver", &["--port=0"][..], "successfully on port "),
            Self::Firefox => {
                ("geckodriver", &["--port=0", "--allow-system-access"][..], "on 127.0.0.1:")
            }
        };
        let mut server = Command::new(name);
        server.args(arguments);
        (server, announcement)
    }

    /// Neither browser resolves a name or uses a proxy, so its own services reach nobody.
    fn capabilities(self) -> Value {
        match self {
            Self::Chromium => {
                let mut flags = vec![
                    "--headless",
                    "--remote-debugging-pipe",
                    "--disable-gpu",
                    "--disable-dev-shm-usage",
                    "--disable-component-update",
                    "--no-proxy-server",
                    "--host-resolver-rules=MAP * ~NOTFOUND",
                ];
                // SAFETY: it has no preconditions.
                if unsafe { libc::geteuid() } == 0 {
                    // Chromium refuses to start its sandbox as root.
                    flags.push("--no-sandbox");
                }
                json!({
                    "goog:chromeOptions": {"args": flags},
                    "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
                })
            }
            Self::Firefox => json!({"moz:firefoxOptions": {
                "args": ["--headless"],
                "prefs": {"network.dns.disabled": true, "network.proxy.type": 0},
            }}),
        }
    }
}

/// It is ended however the test ends.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Session {
    pub client: Client,
    vendor: Vendor,
    runtime: Runtime,
    _server: Server,
    _home: TempDir,
}

impl Session {
    pub fn start(vendor: Vendor) -> Self {
        let home = TempDir::new().unwrap();
        let log = home.path().join("server.log");
        let (mut command, announcement) = vendor.server();
        command.env("HOME", home.path()).stdout(File::create(&log).unwrap());
        let server = Server(command.spawn().unwrap_or_else(|error| {
            panic!("this test needs {:?} on PATH: {error}", command.get_program())
        }));
        let port: u16 = eventually("the WebDriver server's port", || {
            let log = fs::read_to_string(&log).ok()?;
            let (port, _) = log.split_once(announcement)?.1.split_once(['.', '\n'])?;
            port.parse().ok()
        });

        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(vendor.capabilities()).unwrap());
        let client = runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}")));
        let client = client.expect("the browser starts");
        Self { client, vendor, runtime, _server: server, _home: home }
    }

    #[track_caller]
    pub fn wait_for<T>(&self, command: impl Future<Output = Result<T, CmdError>>) -> T {
        let answer = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, command).await });
        answer.expect("the browser answers").unwrap()
    }

    pub fn prefer_dark(&self, is_dark: bool) {
        match self.vendor {
            Vendor::Chromium => {
                let value = if is_dark { "dark" } else { "light" };
                let media = json!({"features": [{"name": "prefers-color-scheme", "value": value}]});
                let command = json!({"cmd": "Emulation.setEmulatedMedia", "params": media});
                self.post("goog/cdp/execute", command);
            }
            Vendor::Firefox => {
                let name = "layout.css.prefers-color-scheme.content-override";
                let value = u8::from(!is_dark);
                self.run_in_firefox(&format!("Services.prefs.setIntPref('{name}', {value})"));
            }
        }
    }

    /// What pages have logged or thrown since the last call. Chromium adds what they have fetched.
    pub fn take_complaints(&self) -> Vec<Value> {
        let list = |list: Value| serde_json::from_value::<Vec<Value>>(list).unwrap();
        match self.vendor {
            Vendor::Chromium => {
                let log = |kind: &str| list(self.post("se/log", json!({"type": kind})));
                let fetched = log("performance").into_iter().filter(is_a_fetch);
                fetched.chain(log("browser")).collect()
            }
            Vendor::Firefox => list(self.run_in_firefox(
                "const all = Services.console.getMessageArray();
                Services.console.reset();
                return all
                    .filter(one => one instanceof Ci.nsIScriptError && one.sourceName.startsWith('file:'))
                    .map(one => one.message)",
            )),
        }
    }

    /// Runs the body of a function in Firefox itself, and not in the page.
    fn run_in_firefox(&self, script: &str) -> Value {
        self.post("moz/context", json!({"context": "chrome"}));
        let value = self.wait_for(self.client.execute(script, Vec::new()));
        self.post("moz/context", json!({"context": "content"}));
        value
    }

    /// Sends a command for which the client has no method.
    pub fn post(&self, path: &'static str, body: Value) -> Value {
        self.wait_for(self.client.issue_cmd(Post { path, body }))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let closing = self.client.clone().close();
        let _ = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, closing).await });
    }
}

/// Whether an entry of Chromium's performance log is a request for anything but the page itself.
fn is_a_fetch(entry: &Value) -> bool {
    let entry: Value = serde_json::from_str(entry["message"].as_str().unwrap()).unwrap();
    let (method, sent) = (&entry["message"]["method"], &entry["message"]["params"]);
    let url = sent["request"]["url"].as_str().unwrap_or_default();
    let is_the_page = sent["type"] == "Document" && url.starts_with("file:");
    method == "Network.requestWillBeSent" && !is_the_page && !url.starts_with("data:")
}

#[derive(Debug)]
struct Post {
    path: &'static str,
    body: Value,
}

impl WebDriverCompatibleCommand for Post {
    fn endpoint(&self, server: &url::Url, id: Option<&str>) -> Result<url::Url, url::ParseError> {
        server.join(&format!("session/{}/{}", id.unwrap(), self.path))
    }

    fn method_and_body(&self, _: &url::Url) -> (http::Method, Option<String>) {
        (http::Method::POST, Some(self.body.to_string()))
    }
}
