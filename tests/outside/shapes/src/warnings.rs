//! Fns with faults, which must get their warnings, and no others.

use crate::support::{Loud, Pair, finish, pair, pause};

macro_rules! wait {
    () => {
        pause().await
    };
}

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use super::{Loud, Pair, pause};

    pub fn unused_argument(a: Loud, (b, c): (Loud, u8), n: u8) {}

    pub fn needless_mut(mut a: Loud, mut n: usize) -> usize {
        a.length() + n
    }

    pub fn badly_named(camelCase: Loud) -> usize {
        camelCase.length()
    }

    #[expect(clippy::needless_pass_by_value)]
    pub fn expects_lints(#[expect(unused_variables)] a: Loud, text: String) -> usize {
        text.len()
    }

    pub fn dead_statement(_a: Loud) -> u8 {
        return 1;
        2
    }

    pub fn late_item() -> u8 {
        let one = 1;
        const TWO: u8 = 2;
        one + TWO
    }

    #[deprecated]
    pub type Old = u8;

    impl Pair {
        pub fn faulty_consumer(mut self, a: Loud, mut n: u8) -> Old {
            "1".parse::<u8>();
            1
        }
    }

    pub async fn faulty_later(a: Loud, mut n: u8) -> Old {
        pause();
        async { "1".parse::<u8>() }.await;
        n
    }

    pub async fn faulty_hidden(a: Loud, mut n: u8, unused: &u8) -> Old {
        wait!();
        n
    }

    fn untimed_dead() {}
}

pub fn run() {
    use table::*;
    cases! {
        unused_argument(Loud("a"), (Loud("b"), 1), 1);
        needless_mut(Loud("a"), 1);
        badly_named(Loud("a"));
        expects_lints(Loud("a"), String::new());
        (dead_statement(Loud("a")), late_item());
        pair().faulty_consumer(Loud("a"), 1);
        (finish(faulty_later(Loud("a"), 1)), finish(faulty_hidden(Loud("a"), 1, &1)));
    }
}
