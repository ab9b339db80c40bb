//! A C++ function's name can fill a screen with its types.

use rustc_hash::FxHashMap;

/// Without its result, template arguments and parameters. Other languages' names stay as they are.
pub fn brief(name: &str) -> String {
    let signature = name.trim_end_matches(['&', ' ']).trim_end_matches(" const");
    let (mut outside, mut depth) = (String::new(), 0);
    for character in signature.chars() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    let is_plain = signature.ends_with(')') && depth == 0 && !outside.contains("operator ");
    let last_word = outside
        .replace(" const::", "::")
        .replace("::::", "::")
        .rsplit(' ')
        .next()
        .map(|word| word.trim_start_matches("::").to_owned());
    last_word.filter(|word| is_plain && !word.is_empty()).unwrap_or_else(|| name.into())
}

/// Brief names for a table, except where two different functions would share one.
pub struct BriefNames<'a>(FxHashMap<String, Option<&'a str>>);

impl<'a> BriefNames<'a> {
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let mut owners = FxHashMap::default();
        for name in names {
            owners.entry(brief(name)).or_insert(Some(name)).take_if(|owner| *owner != name);
        }
        Self(owners)
    }

    pub fn of(&self, name: &str) -> String {
        Some(brief(name))
            .filter(|brief| self.0.get(brief) == Some(&Some(name)))
            .unwrap_or_else(|| name.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_types_are_left_out() {
        for (name, shown) in [
            ("void app::swap<std::vector<int> >(int, float (*) [3])", "app::swap"),
            ("app::Mesh::size() const", "app::Mesh::size"),
            ("app::(anonymous namespace)::relax(int)", "app::relax"),
            (
                "app::Mesh::swap(int) const::{lambda(int&)#1}::operator()(int&) const",
                "app::Mesh::swap::{lambda#1}::operator",
            ),
            ("operator<(app::Cell, app::Cell)", "operator<(app::Cell, app::Cell)"),
            ("operator new(unsigned long)", "operator new(unsigned long)"),
            ("<app::Grid<T> as app::Solver>::step", "<app::Grid<T> as app::Solver>::step"),
        ] {
            assert_eq!(brief(name), shown);
        }
    }

    #[test]
    fn overloads_stay_apart() {
        let all = ["f(int)", "f(double)", "g(int)", "g(int)"];
        let names = BriefNames::new(all.into_iter());
        assert_eq!(all.map(|name| names.of(name)), ["f(int)", "f(double)", "g", "g"]);
    }
}
