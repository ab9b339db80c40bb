//! A C++ function's name can fill a screen with its types.

use super::abbreviations::Abbreviations;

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
    let outside = outside.replace(" const::", "::").replace("::::", "::");
    let last_word = outside.rsplit(' ').next().unwrap_or_default().trim_start_matches("::");
    if is_plain && !last_word.is_empty() { last_word } else { name }.into()
}

/// Brief names for a table, except where two different functions would share one.
pub struct BriefNames<'a>(Abbreviations<'a>);

impl<'a> BriefNames<'a> {
    pub fn new(names: &[&'a str]) -> Self {
        Self(Abbreviations::new(&mut names.iter().copied(), &brief))
    }

    pub fn of(&self, name: &str) -> String {
        Some(brief(name)).filter(|brief| self.0.is_unique(brief)).unwrap_or_else(|| name.into())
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
        let names = BriefNames::new(&all);
        assert_eq!(all.map(|name| names.of(name)), ["f(int)", "f(double)", "g", "g"]);
    }
}
