//! Finds the names that would look alike once they are made shorter.

use rustc_hash::FxHashMap;

/// Each short form, with the name that has it unless several do.
pub struct Abbreviations<'a>(FxHashMap<String, Option<&'a str>>);

impl<'a> Abbreviations<'a> {
    pub fn new(
        names: &mut dyn Iterator<Item = &'a str>,
        abbreviate: &dyn Fn(&str) -> String,
    ) -> Self {
        let mut owners = FxHashMap::default();
        for name in names {
            owners.entry(abbreviate(name)).or_insert(Some(name)).take_if(|owner| *owner != name);
        }
        Self(owners)
    }

    /// Whether exactly one of the names has this short form.
    pub fn is_unique(&self, short: &str) -> bool {
        self.0.get(short).is_some_and(Option::is_some)
    }
}
