//! Finds the names that would look alike once they are made shorter.

use rustc_hash::FxHashMap;

/// The short form of each name.
pub struct Abbreviations<'a>(FxHashMap<&'a str, String>);

impl<'a> Abbreviations<'a> {
    pub fn new(
        names: &mut dyn Iterator<Item = &'a str>,
        abbreviate: &dyn Fn(&str) -> String,
    ) -> Self {
        let mut owners = FxHashMap::default();
        for name in names {
            owners.entry(abbreviate(name)).or_insert(Some(name)).take_if(|owner| *owner != name);
        }
        Self(owners.into_iter().filter_map(|(short, owner)| Some((owner?, short))).collect())
    }

    /// `None` if another of the names has the same short form.
    pub fn of(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}
