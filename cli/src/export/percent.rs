//! Escapes for formats whose names can hold only some characters.

/// Writes a character as `%` and two hex digits for each of its bytes, as in a URL.
pub fn push_percent_encoded(text: &mut String, character: char) {
    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
        *text += &format!("%{byte:02X}");
    }
}
