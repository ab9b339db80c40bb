//! The frame that every page shares.

use std::io::{self, Write};

use serde::Serialize;

macro_rules! assets {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("assets/", $name))),+)
    };
}
pub(super) use assets;

/// What differs between the kinds of page.
pub struct Layout {
    pub body: &'static str,
    pub script: &'static str,
}

impl Layout {
    pub fn write(&self, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        // `<` occurs in JSON only within strings, where it could end the element that holds the data.
        let data = serde_json::to_string(data)?.replace('<', "\\u003c");
        for piece in assets!("page.html").split("@@") {
            let text = match piece {
                "style" => assets!("style.css"),
                "body" => self.body,
                "data" => &data,
                "library" => assets!("units.js", "page.js", "plots.js"),
                "script" => self.script,
                markup => markup,
            };
            out.write_all(text.as_bytes())?;
        }
        Ok(())
    }
}
