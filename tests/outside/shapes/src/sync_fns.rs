#![forbid(unreachable_code, unused_braces, unused_parens, unused_mut, unsafe_code)]

use crate::support::{Loud, Pair, pair, panic_of};

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use std::{cell::RefCell, fmt::Display, num::ParseIntError};

    use super::{Loud, Pair};

    pub fn empty() {}

    #[rustfmt::skip]
    pub fn on_one_line(n: u8) -> u8 { n }

    pub fn in_order(a: Loud, _b: Loud, n: usize, mut c: Loud, _: Loud) -> usize {
        let _local = Loud("local");
        c.0 = "changed";
        a.length() + n
    }

    pub fn patterns(
        (a, _): (Loud, Loud),
        Pair { right, .. }: Pair,
        [_, ref z]: [Loud; 2],
    ) -> usize {
        a.length() + right.length() + z.length()
    }

    pub fn by_mutable_reference(ref mut a: Loud, &(n, _): &(u8, u8), _b: Loud) -> u8 {
        a.0 = "changed";
        n
    }

    pub fn moves_one(a: Loud, b: Loud, _c: Loud) -> usize {
        drop(a);
        let moved = b;
        moved.length()
    }

    /// The editions differ on when this temporary drops.
    pub fn final_temporary(_a: Loud) -> usize {
        let _local = Loud("local");
        Loud("temporary").length()
    }

    pub fn borrows_to_the_end(cell: RefCell<u8>) -> u8 {
        *cell.borrow()
    }

    pub fn scrutinee(_a: Loud) -> usize {
        if let 0 = Loud("temporary").length() { 0 } else { Loud("else").length() }
    }

    pub fn returns_early(text: &str, _a: Loud) -> Result<u8, ParseIntError> {
        let _local = Loud("local");
        Ok(text.parse::<u8>()? + 1)
    }

    pub fn never(_a: Loud, _b: Loud) -> ! {
        panic!("never")
    }

    pub fn generic<T: Default, const N: usize>(_a: T, shown: impl Display) -> String
    where
        T: Sized,
    {
        format!("{shown} {N}")
    }

    pub fn returns_closure(k: usize, a: Loud) -> impl Fn(&[u8]) -> usize {
        move |values| values.len() * k + a.length()
    }

    pub fn longest<'a>(a: &'a mut str, b: &'a mut str) -> &'a mut str {
        if a.len() > b.len() { a } else { b }
    }

    pub fn configured(#[cfg(any())] _absent: Loud, #[cfg(all())] _present: Loud) {}

    #[derive(Debug)]
    pub struct Halo(pub u8);

    pub enum Kind {
        Halo,
    }

    pub fn imports(kind: Kind) -> Option<Halo> {
        #![allow(clippy::enum_glob_use)]
        use Kind::*;
        const ONE: u8 = 1;
        fn untimed_helper() -> u8 {
            ONE
        }
        match kind {
            Halo => Some(self::Halo(untimed_helper())),
        }
    }

    pub struct Marker;

    pub fn unit_pattern(Marker: Marker, _a: Loud) {}

    #[track_caller]
    pub fn tracked(_a: Loud) -> u32 {
        std::panic::Location::caller().line()
    }

    pub extern "C" fn for_c(n: u8) -> u8 {
        n
    }

    pub const fn untimed_constant() -> u8 {
        1
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(skip))]
    pub fn untimed_skipped() {}

    #[cfg_attr(any(), mpiscope::region(skip))]
    pub fn not_skipped() {}

    #[cfg_attr(feature = "annotated", mpiscope::region(bytes_in = a.length() + MORE))]
    pub fn with_options((a, _): (Loud, Loud), _b: Loud) -> usize {
        const MORE: usize = 1;
        const LESS: usize = MORE - 1;
        a.length() + LESS
    }

    pub mod inner {
        pub fn in_inner_module() {}
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(skip))]
    pub mod skipped {
        pub fn untimed_in_skipped_module() {}
    }
}

pub fn run() {
    use table::*;
    cases! {
        empty();
        on_one_line(1);
        in_order(Loud("a"), Loud("b"), 1, Loud("c"), Loud("d"));
        patterns((Loud("a"), Loud("b")), pair(), [Loud("y"), Loud("z")]);
        by_mutable_reference(Loud("a"), &(1, 2), Loud("b"));
        moves_one(Loud("a"), Loud("b"), Loud("c"));
        final_temporary(Loud("a"));
        borrows_to_the_end(3.into());
        scrutinee(Loud("a"));
        returns_early("x", Loud("a"));
        panic_of(|| never(Loud("a"), Loud("b")));
        generic::<u8, 2>(1, "shown");
        returns_closure(2, Loud("late"))(&[0; 3]);
        longest(&mut "ab".to_owned(), &mut "c".to_owned());
        configured(Loud("a"));
        imports(Kind::Halo).map(|halo| halo.0);
        unit_pattern(Marker, Loud("a"));
        tracked(Loud("a"));
        for_c(1);
        (untimed_constant(), untimed_skipped(), not_skipped());
        with_options((Loud("a"), Loud("b")), Loud("c"));
        (inner::in_inner_module(), skipped::untimed_in_skipped_module());
    }
}
