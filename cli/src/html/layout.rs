//! What the pages that a script draws have in common.

use std::io::{self, Write};

use mpiscope_compare::page::PageFrame;
use serde::Serialize;

macro_rules! assets {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("assets/", $name))),+)
    };
}
pub(super) use assets;

const FRAME: PageFrame = PageFrame {
    title: "mpiscope",
    style: assets!("shared/style.css", "shared/print.css"),
    heading: r#"<h1 id="title"></h1><p id="subtitle"></p>"#,
};

const LIBRARY: &str = assets!(
    "shared/units.js",
    "shared/page.js",
    "shared/address.js",
    "shared/tooltip.js",
    "shared/tables.js",
    "shared/findings.js",
    "shared/plots.js",
    "shared/colour-maps.js"
);

/// What differs between the kinds of page.
pub struct PageLayout {
    pub body: &'static str,
    pub script: &'static str,
}

impl PageLayout {
    pub fn write(&self, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        // `<` occurs in JSON only within strings, where it could end the element that holds the data.
        let data = serde_json::to_string(data)?.replace('<', "\\u003c");
        out.write_all(FRAME.opening().as_bytes())?;
        for piece in assets!("shared/page.html").split("@@") {
            let text = match piece {
                "body" => self.body,
                "data" => &data,
                "library" => LIBRARY,
                "script" => self.script,
                markup => markup,
            };
            out.write_all(text.as_bytes())?;
        }
        out.write_all(PageFrame::CLOSING.as_bytes())
    }
}
