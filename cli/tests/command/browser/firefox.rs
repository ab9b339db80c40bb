//! Headless Firefox, driven by its Marionette protocol over a loopback port that it picks itself.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Driver, Gesture, NamedKey, PATIENCE, WINDOW_HEIGHT};
use crate::support::tool;

/// Without names and a proxy, Firefox's own services reach nobody.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
"#;

pub struct Firefox {
    connection: BufReader<TcpStream>,
    calls: u64,
    process: Process,
    _profile: tempfile::TempDir,
}

/// Ends Firefox even if it never answers.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Gives up after `PATIENCE`.
fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
            outcome => return outcome,
        }
    }
}

impl Firefox {
    pub fn start() -> Option<Self> {
        let firefox =
            tool("MPISCOPE_TEST_FIREFOX", &["firefox-esr", "firefox"], &["--version"], "Firefox")?;
        let profile = tempfile::tempdir().unwrap();
        fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut command = Command::new(firefox);
        // The last flag lets the test read Firefox's console and set its theme.
        command.args(["--headless", "--no-remote", "--marionette", "--remote-allow-system-access"]);
        command.arg("--profile").arg(profile.path()).env("HOME", profile.path());
        let process = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

        let port_file = profile.path().join("MarionetteActivePort");
        let port: Option<u16> = poll(|| fs::read_to_string(&port_file).ok()?.trim().parse().ok());
        let stream =
            TcpStream::connect((Ipv4Addr::LOCALHOST, port.expect("Firefox didn't start"))).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut firefox =
            Self { connection: BufReader::new(stream), calls: 0, process, _profile: profile };
        assert_eq!(firefox.receive()["marionetteProtocol"], 3);
        firefox.call("WebDriver:NewSession", json!({}));
        Some(firefox)
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.send(command, &parameters).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{command} {parameters}: {}", answer[2]);
        answer[3]["value"].take()
    }

    /// Each message is its length, a colon and JSON.
    fn send(&mut self, command: &str, parameters: &Value) -> io::Result<()> {
        self.calls += 1;
        let message = json!([0, self.calls, command, parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).expect("Firefox stopped answering");
        let length = String::from_utf8_lossy(&length).trim_end_matches(':').parse().unwrap();
        let mut message = vec![0; length];
        self.connection.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    /// Runs the body of a function in Firefox itself, and not in the page.
    fn run_in_browser(&mut self, script: &str) -> Value {
        self.call("Marionette:SetContext", json!({"value": "chrome"}));
        let value = self.call("WebDriver:ExecuteScript", json!({"script": script, "args": []}));
        self.call("Marionette:SetContext", json!({"value": "content"}));
        value
    }

    /// Marionette doesn't wait for a page whose address has the same fragment as the last one's.
    fn load(&mut self, command: &str, parameters: Value) {
        self.evaluate("document.documentElement.toggleAttribute('data-left', true)");
        self.call(command, parameters);
        let is_loaded = "location.protocol === 'file:' && document.readyState === 'complete'
            && !document.querySelector('[data-left]')";
        poll(|| (self.evaluate(is_loaded) == true).then_some(())).expect("the page didn't load");
    }

    fn perform(&mut self, device: Value) {
        self.call("WebDriver:PerformActions", json!({"actions": [device]}));
    }
}

impl Driver for Firefox {
    fn navigate(&mut self, url: &str) {
        self.load("WebDriver:Navigate", json!({"url": url}));
    }

    fn reload(&mut self) {
        self.load("WebDriver:Refresh", json!({}));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call(
            "WebDriver:ExecuteScript",
            json!({"script": format!("return ({expression})"), "args": []}),
        )
    }

    fn point(&mut self, gesture: Gesture, [x, y]: [i32; 2]) {
        let mut actions = vec![json!({"type": "pointerMove", "x": x, "y": y})];
        if gesture != Gesture::Hover {
            actions.extend(
                ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0})),
            );
        }
        let kind = if gesture == Gesture::Tap { "touch" } else { "mouse" };
        self.perform(json!({"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions}));
    }

    fn press(&mut self, key: &str) {
        let value = NamedKey::find(key).map_or(key.into(), |key| key.web_driver_code.to_string());
        let actions = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": value}));
        self.perform(json!({"type": "key", "id": "keyboard", "actions": actions}));
    }

    fn resize(&mut self, width: u32) {
        let toolbars = self.evaluate("outerHeight - innerHeight").as_u64().unwrap();
        self.call(
            "WebDriver:SetWindowRect",
            json!({"width": width, "height": u64::from(WINDOW_HEIGHT) + toolbars}),
        );
    }

    fn prefer_dark(&mut self, is_dark: bool) {
        let name = "layout.css.prefers-color-scheme.content-override";
        self.run_in_browser(&format!(
            "Services.prefs.setIntPref('{name}', {})",
            u8::from(!is_dark)
        ));
    }

    fn print(&mut self) -> Value {
        self.call("WebDriver:Print", json!({"page": {"width": 21.0, "height": 29.7}}))
    }

    fn take_complaints(&mut self) -> Vec<String> {
        let of_pages = "const all = Services.console.getMessageArray(); Services.console.reset();
            return all.filter(one => one instanceof Ci.nsIScriptError && one.sourceName.startsWith('file:'))
                .map(one => one.message)";
        serde_json::from_value(self.run_in_browser(of_pages)).unwrap()
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        if self.send("Marionette:Quit", &json!({"flags": ["eForceQuit"]})).is_ok() {
            poll(|| self.process.0.try_wait().ok().flatten());
        }
    }
}
