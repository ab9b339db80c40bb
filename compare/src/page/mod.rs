//! The look and the theme that every HTML page shares. They are here, and not in the command,
//! because the bench harness writes comparisons too.

use mpiscope_analysis::display::escape::printable;

/// A whole page. `style` adds to the shared rules, and `heading` stands below the product's name.
/// Each part is markup, so users' text must be [escaped](escape).
pub fn page(title: &str, style: &str, heading: &str, content: &str) -> String {
    format!(
        include_str!("frame.html"),
        title = title,
        shared_style = include_str!("frame.css"),
        style = style,
        theme = include_str!("theme.js"),
        heading = heading,
        content = content,
    )
}

/// Makes text safe as the content of an element, or of an attribute in double quotes.
pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities
        .iter()
        .fold(printable(text).into(), |text, (plain, entity)| text.replace(*plain, entity))
}
