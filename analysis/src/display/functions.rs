//! A C++ function's name can fill a screen with its types.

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

/// [`brief`], and of a long path only the last two steps.
pub fn briefest(name: &str) -> String {
    const LONG: usize = 32;
    let name = brief(name);
    let is_plain = !name.contains(['<', '(', ' ']);
    let cut = name.rmatch_indices("::").nth(1).filter(|_| is_plain && name.len() > LONG);
    cut.map_or(&*name, |(at, _)| &name[at + 2..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::display::abbreviations::Abbreviations;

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
        let names = Abbreviations::new(&mut all.into_iter(), &brief);
        assert_eq!(
            all.map(|name| names.of(name).unwrap_or(name)),
            ["f(int)", "f(double)", "g", "g"]
        );
    }
}
