//! The look and the theme that every HTML page shares. They are here, and not in the command,
//! because the bench harness writes comparisons too.

use mpiscope_analysis::display::escape::printable;

/// All but the content of a page. Each field is markup, so users' text must be [escaped](escape).
#[derive(Clone, Copy, Debug)]
pub struct PageFrame<'a> {
    pub title: &'a str,
    /// Rules to add to the shared ones.
    pub style: &'a str,
    /// What stands below the product's name.
    pub heading: &'a str,
}

impl PageFrame<'_> {
    /// What follows the content.
    pub const CLOSING: &'static str = "</body>\n</html>\n";

    /// What precedes the content.
    pub fn opening(&self) -> String {
        let filled = include_str!("frame.html").split("@@").map(|piece| match piece {
            "title" => self.title,
            "shared style" => include_str!("frame.css"),
            "style" => self.style,
            "theme" => include_str!("theme.js"),
            "heading" => self.heading,
            markup => markup,
        });
        filled.collect()
    }
}

/// Makes text safe as the content of an element, or of an attribute in double quotes.
pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities
        .iter()
        .fold(printable(text).into(), |text, (plain, entity)| text.replace(*plain, entity))
}
