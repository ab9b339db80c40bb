//! Headless Chromium, driven by its DevTools protocol over a pair of pipes.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Driver, Gesture, NamedKey, PATIENCE, WINDOW_HEIGHT};
use crate::support::tool;

pub struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    session: Option<Value>,
    calls: u64,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub fn start() -> Option<Self> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let chromium = tool("MPISCOPE_TEST_CHROMIUM", &names, &["--version"], "Chromium")?;
        let profile = tempfile::tempdir().unwrap();
        // Chromium reads commands from descriptor 3 and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh", &chromium])
            .args(["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu"])
            .args(["--disable-dev-shm-usage", "--no-first-run"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            answers
                .into_iter()
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });

        let mut browser = Self {
            process,
            messages,
            events: Vec::new(),
            session: None,
            calls: 0,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser
            .call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    fn load(&mut self, method: &str, parameters: Value) {
        const LOADED: &str = "Page.loadEventFired";
        self.events.retain(|event| event["method"] != LOADED);
        self.call(method, parameters);
        while self.events_of(LOADED).next().is_none() {
            let event = self.receive();
            self.events.push(event);
        }
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.send(method, parameters).unwrap();
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                assert!(message.get("error").is_none(), "{method}: {message}");
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    fn send(&mut self, method: &str, parameters: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes())
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("Chromium stopped answering")
    }

    fn events_of<'a>(&'a self, method: &'a str) -> impl Iterator<Item = &'a Value> {
        self.events
            .iter()
            .filter(move |event| event["method"] == method)
            .map(|event| &event["params"])
    }
}

impl Driver for Chromium {
    fn navigate(&mut self, url: &str) {
        self.load("Page.navigate", json!({"url": url}));
    }

    fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let request =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let answer = self.call("Runtime.evaluate", request);
        assert!(answer.get("exceptionDetails").is_none(), "{expression}: {answer}");
        answer["result"]["value"].clone()
    }

    fn point(&mut self, gesture: Gesture, [x, y]: [i32; 2]) {
        let mouse = |kind, button| {
            let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
            ("Input.dispatchMouseEvent", event)
        };
        let touch = |kind, points| {
            ("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}))
        };
        let events = match gesture {
            Gesture::Hover => vec![mouse("mouseMoved", "none")],
            Gesture::Click => vec![mouse("mousePressed", "left"), mouse("mouseReleased", "left")],
            Gesture::Tap => {
                vec![touch("touchStart", json!([{"x": x, "y": y}])), touch("touchEnd", json!([]))]
            }
        };
        for (method, event) in events {
            self.call(method, event);
        }
    }

    fn press(&mut self, key: &str) {
        let mut event = match NamedKey::find(key) {
            Some(key) => json!({"key": key.name, "windowsVirtualKeyCode": key.windows_code}),
            None => json!({"key": key, "text": key}),
        };
        if key == "Enter" {
            event["text"] = json!("\r");
        }
        for kind in ["keyDown", "keyUp"] {
            event["type"] = json!(kind);
            self.call("Input.dispatchKeyEvent", event.clone());
        }
    }

    fn resize(&mut self, width: u32) {
        let window = json!({"width": width, "height": WINDOW_HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", window);
    }

    fn prefer_dark(&mut self, is_dark: bool) {
        let scheme = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.call("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
    }

    fn print(&mut self) -> Value {
        self.call("Page.printToPDF", json!({"paperWidth": 8.27, "paperHeight": 11.69}))["data"]
            .take()
    }

    fn take_complaints(&mut self) -> Vec<String> {
        self.evaluate("0");
        let noise = ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"];
        let noise = noise.iter().flat_map(|method| self.events_of(method));
        let fetched = self.events_of("Network.requestWillBeSent").filter(|sent| {
            let url = sent["request"]["url"].as_str().unwrap();
            let is_the_page = sent["type"] == "Document" && url.starts_with("file:");
            !is_the_page && !url.starts_with("data:")
        });
        let complaints = noise.chain(fetched).map(Value::to_string).collect();
        self.events.clear();
        complaints
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.session = None;
        let _ = self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
