//! A headless browser that gets real input, whichever browser it is.

mod session;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use fantoccini::{
    actions::{
        InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
        TouchActions,
    },
    key::Key,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use session::Session;
pub use session::Vendor;

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const WINDOW_HEIGHT: u32 = 800;
pub const USUAL_WIDTH: u32 = 1400;

const DOWN: PointerAction = PointerAction::Down { button: MOUSE_BUTTON_LEFT };
const UP: PointerAction = PointerAction::Up { button: MOUSE_BUTTON_LEFT };

#[track_caller]
fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never saw {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Browser(Session);

impl Browser {
    pub fn start(vendor: Vendor) -> Self {
        let mut browser = Self(Session::start(vendor));
        browser.resize(USUAL_WIDTH);
        browser.prefer_dark(false);
        browser
    }

    /// `fragment` is empty, or starts with `#`.
    pub fn open(&mut self, file: &Path, fragment: &str) {
        let address = format!("file://{}{fragment}", file.display());
        self.load(|session| session.wait_for(session.client.goto(&address)));
    }

    pub fn reload(&mut self) {
        self.load(|session| session.wait_for(session.client.refresh()));
    }

    /// Firefox doesn't wait for a page whose address has the same fragment as the last one's.
    fn load(&mut self, navigate: impl FnOnce(&Session)) {
        self.evaluate::<bool>("document.documentElement.toggleAttribute('data-left', true)");
        navigate(&self.0);
        let is_loaded = "location.protocol === 'file:' && document.readyState === 'complete'
            && !document.querySelector('[data-left]')";
        // A script whose page is left while it runs gives `null`.
        eventually("the page", || self.evaluate::<Option<bool>>(is_loaded).filter(|&is| is));
    }

    /// Waits for a promise.
    pub fn evaluate<T: DeserializeOwned>(&mut self, expression: &str) -> T {
        let script = format!("return ({expression})");
        let value = self.0.wait_for(self.0.client.execute(&script, Vec::new()));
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
        eventually(condition, || self.evaluate::<bool>(condition).then_some(()));
    }

    pub fn hover(&mut self, selector: &str) {
        let mouse = MouseActions::new("mouse".into()).then(self.move_to(selector));
        self.0.wait_for(self.0.client.perform_actions(mouse));
    }

    pub fn click(&mut self, selector: &str) {
        let mouse = MouseActions::new("mouse".into()).then(self.move_to(selector));
        self.0.wait_for(self.0.client.perform_actions(mouse.then(DOWN).then(UP)));
    }

    pub fn tap(&mut self, selector: &str) {
        let finger = TouchActions::new("finger".into()).then(self.move_to(selector));
        self.0.wait_for(self.0.client.perform_actions(finger.then(DOWN).then(UP)));
    }

    /// To the element's place, so one that is hidden or covered gets no input. The very centre of a plot
    /// is where two slots meet, so it aims just past that.
    fn move_to(&mut self, selector: &str) -> PointerAction {
        let [x, y] = self.evaluate(&format!(
            "(e => {{ e.scrollIntoView({{block: 'nearest'}}); const box = e.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2].map(at => Math.round(at) + 2)
            }})(document.querySelector({}))",
            json!(selector)
        ));
        PointerAction::MoveTo { duration: None, x, y }
    }

    /// Keys by their names in the DOM, split at spaces.
    pub fn press(&mut self, names: &str) {
        for name in names.split(' ') {
            self.type_text(&match name {
                "Tab" => Key::Tab,
                "Enter" => Key::Return,
                "Escape" => Key::Escape,
                "PageDown" => Key::PageDown,
                "End" => Key::End,
                "Home" => Key::Home,
                "ArrowLeft" => Key::Left,
                "ArrowUp" => Key::Up,
                "ArrowRight" => Key::Right,
                "ArrowDown" => Key::Down,
                _ => panic!("no key is called {name}"),
            });
        }
    }

    pub fn type_text(&mut self, text: &str) {
        let mut keys = KeyActions::new("keyboard".into());
        for value in text.chars() {
            keys = keys.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        }
        self.0.wait_for(self.0.client.perform_actions(keys));
    }

    /// Returns once the page has had its resize event. Browsers make no window below 500 pixels.
    pub fn resize(&mut self, width: u32) {
        let toolbars: u32 = self.evaluate("Math.max(0, outerHeight - innerHeight)");
        self.0.wait_for(self.0.client.set_window_size(width, WINDOW_HEIGHT + toolbars));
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
        let pdf = self.0.post("print", json!({"page": {"width": 21.0, "height": 29.7}}));
        STANDARD.decode(pdf.as_str().unwrap()).unwrap()
    }

    /// What pages have logged, thrown or fetched since the last call.
    pub fn take_complaints(&mut self) -> Vec<String> {
        self.0.take_complaints().iter().map(ToString::to_string).collect()
    }
}
