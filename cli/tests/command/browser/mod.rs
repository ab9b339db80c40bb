//! A headless browser that gets real input, whichever browser it is.

mod chromium;
mod firefox;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const WINDOW_HEIGHT: u32 = 800;
pub const USUAL_WIDTH: u32 = 1400;

#[derive(Clone, Copy, PartialEq)]
enum Gesture {
    Hover,
    Click,
    Tap,
}

/// A key that types nothing.
struct NamedKey {
    name: &'static str,
    windows_code: u8,
    web_driver_code: char,
}

impl NamedKey {
    fn find(wanted: &str) -> Option<Self> {
        let keys = [
            ("Tab", 9, '\u{e004}'),
            ("Enter", 13, '\u{e006}'),
            ("Escape", 27, '\u{e00c}'),
            ("PageDown", 34, '\u{e00f}'),
            ("End", 35, '\u{e010}'),
            ("Home", 36, '\u{e011}'),
            ("ArrowLeft", 37, '\u{e012}'),
            ("ArrowUp", 38, '\u{e013}'),
            ("ArrowRight", 39, '\u{e014}'),
            ("ArrowDown", 40, '\u{e015}'),
        ];
        let (name, windows_code, web_driver_code) = keys.into_iter().find(|key| key.0 == wanted)?;
        Some(Self { name, windows_code, web_driver_code })
    }
}

/// What each browser's own protocol has to do.
trait Driver {
    /// Returns once the page has loaded, as does `reload`.
    fn navigate(&mut self, url: &str);
    fn reload(&mut self);
    /// Waits for a promise.
    fn evaluate(&mut self, expression: &str) -> Value;
    fn point(&mut self, gesture: Gesture, place: [i32; 2]);
    /// A named key or a character.
    fn press(&mut self, key: &str);
    fn resize(&mut self, width: u32);
    fn prefer_dark(&mut self, is_dark: bool);
    /// A PDF on A4, in base64.
    fn print(&mut self) -> Value;
    /// What pages have logged, thrown or fetched since the last call.
    fn take_complaints(&mut self) -> Vec<String>;
}

pub struct Browser(Box<dyn Driver>);

impl Browser {
    pub fn chromium() -> Option<Self> {
        chromium::Chromium::start().map(Self::new)
    }

    pub fn firefox() -> Option<Self> {
        firefox::Firefox::start().map(Self::new)
    }

    fn new(mut driver: impl Driver + 'static) -> Self {
        driver.resize(USUAL_WIDTH);
        driver.prefer_dark(false);
        Self(Box::new(driver))
    }

    /// `fragment` is empty, or starts with `#`.
    pub fn open(&mut self, file: &Path, fragment: &str) {
        self.0.navigate(&format!("file://{}{fragment}", file.display()));
    }

    pub fn reload(&mut self) {
        self.0.reload();
    }

    pub fn evaluate<T: DeserializeOwned>(&mut self, expression: &str) -> T {
        let value = self.0.evaluate(expression);
        T::deserialize(&value).unwrap_or_else(|error| panic!("{expression} is {value}: {error}"))
    }

    /// Evaluates `expression` with each match as `e`.
    pub fn each<T: DeserializeOwned>(&mut self, selector: &str, expression: &str) -> Vec<T> {
        self.evaluate(&format!(
            "[...document.querySelectorAll({})].map(e => {expression})",
            json!(selector)
        ))
    }

    /// The text of each match, shown or not.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.each(selector, "e.textContent")
    }

    /// The text of the first match.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("no {selector}"))
    }

    /// The texts of the cells of each row.
    pub fn rows(&mut self, table: &str) -> Vec<Vec<String>> {
        self.each(&format!("{table} tbody tr:not(.remark)"), "[...e.cells].map(c => c.textContent)")
    }

    /// Whether the first match is in the window, with nothing over its top and its bottom.
    pub fn is_in_sight(&mut self, selector: &str) -> bool {
        let is_in_sight =
            "{ const box = e.getBoundingClientRect(); return [box.top + 2, box.bottom - 2]
            .every(y => e.contains(document.elementFromPoint(box.x + box.width / 2, y))) }";
        self.each(selector, is_in_sight).first() == Some(&true)
    }

    /// For what a browser does in its own time.
    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        let deadline = Instant::now() + PATIENCE;
        while !self.evaluate::<bool>(condition) {
            assert!(Instant::now() < deadline, "never true: {condition}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn hover(&mut self, selector: &str) {
        self.point(Gesture::Hover, selector);
    }

    pub fn click(&mut self, selector: &str) {
        self.point(Gesture::Click, selector);
    }

    pub fn tap(&mut self, selector: &str) {
        self.point(Gesture::Tap, selector);
    }

    /// At the element's place, so one that is hidden or covered gets no input. The very centre of a plot
    /// is where two slots meet, so it aims just past that.
    fn point(&mut self, gesture: Gesture, selector: &str) {
        let centre = self.evaluate(&format!(
            "(e => {{ e.scrollIntoView({{block: 'nearest'}}); const box = e.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2].map(at => Math.round(at) + 2)
            }})(document.querySelector({}))",
            json!(selector)
        ));
        self.0.point(gesture, centre);
    }

    /// Named keys, split at spaces.
    pub fn press(&mut self, keys: &str) {
        keys.split(' ').for_each(|key| self.0.press(key));
    }

    pub fn type_text(&mut self, text: &str) {
        text.chars().for_each(|character| self.0.press(&character.to_string()));
    }

    /// Returns once the page has had its resize event. Firefox makes no window below 500 pixels.
    pub fn resize(&mut self, width: u32) {
        self.0.resize(width);
        self.wait_until(&format!("innerWidth === {width}"));
        self.evaluate::<f64>(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))",
        );
    }

    /// The system's theme.
    pub fn prefer_dark(&mut self, is_dark: bool) {
        self.0.prefer_dark(is_dark);
    }

    /// A PDF on A4.
    pub fn print(&mut self) -> Vec<u8> {
        use base64::{Engine, engine::general_purpose::STANDARD};
        STANDARD.decode(self.0.print().as_str().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_quiet(&mut self) {
        let complaints = self.0.take_complaints();
        assert!(complaints.is_empty(), "{complaints:#?}");
    }
}
