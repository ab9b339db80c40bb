//! Keeps users' text from acting on a terminal.

use std::borrow::Cow;

fn is_active(character: char) -> bool {
    let breaks_or_reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || breaks_or_reorders
}

/// Spells out control characters, as in `\n` and `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match is_active(character) {
            true => spelt.extend(character.escape_default()),
            false => spelt.push(character),
        }
    }
    spelt.into()
}
