#![forbid(unreachable_code, unused_braces, unused_parens, unused_mut, unsafe_code)]

use std::fmt::Debug;

use crate::support::{Loud, cancel, pause};

macro_rules! from_fragments {
    ($visible:vis fn $name:ident($pattern:pat, $kind:ty) -> $returned:ty $body:block) => {
        #[cfg_attr(feature = "annotated", mpiscope::region)]
        $visible fn $name($pattern: $kind, _last: Loud) -> $returned $body
    };
    ($visible:vis async fn $name:ident() -> $returned:ty { $($statement:stmt;)* }) => {
        #[cfg_attr(feature = "annotated", mpiscope::region)]
        $visible async fn $name(_a: Loud) -> $returned {
            loop {
                $($statement)*
            }
        }
    };
}

macro_rules! wait {
    () => {
        pause().await
    };
}

from_fragments!(pub fn of_fragments((a, _), (Loud, Loud)) -> usize { a.length() });
from_fragments!(
    async fn never_by_macro() -> ! {
        pause().await;
    }
);
from_fragments!(
    async fn never_by_macro_hidden() -> ! {
        wait!();
    }
);

/// A fragment stays one operand, in every item of a module.
macro_rules! with_precedence {
    (fn $name:ident, $sum:expr, $shown:ty) => {
        #[cfg_attr(feature = "annotated", mpiscope::region)]
        mod table {
            use super::Debug;

            pub const DOUBLED: i32 = $sum * 2;

            pub fn $name(shown: &$shown) -> String {
                format!("{shown:?} {} {:?}", $sum * 2, [$sum * 2, -$sum]) + &($sum * 2).to_string()
            }
        }
    };
}
with_precedence!(fn keeps_precedence, 1 + 2, dyn Debug + Send);

/// Two arguments of one spelling, and a `self` from outside the macro.
macro_rules! with_hygiene {
    (fn $name:ident($this:ident, $theirs:ident) $body:block) => {
        #[cfg_attr(feature = "annotated", mpiscope::region)]
        impl Loud {
            fn $name($this, $theirs: Self, a: Self) -> (usize, usize) {
                (a.length(), $body)
            }
        }
    };
}
with_hygiene!(fn keeps_hygiene(self, a) { self.length() + a.length() });

pub fn run() {
    cases! {
        of_fragments((Loud("a"), Loud("b")), Loud("c"));
        (cancel(never_by_macro(Loud("a"))), cancel(never_by_macro_hidden(Loud("a"))));
        (table::DOUBLED, table::keeps_precedence(&1));
        Loud("self").keeps_hygiene(Loud("theirs"), Loud("ours"));
    }
}
