#![forbid(unreachable_code, unused_braces, unused_parens)]

use std::{pin::pin, rc::Rc};

use crate::support::{Loud, Pair, cancel, finish, pair, panic_of, pause};

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use std::{error::Error, fmt::Display, ops::Add, pin::Pin, rc::Rc};

    use super::{Loud, Pair, pause};

    impl Pair {
        pub fn shared(&self, _a: Loud) -> &str {
            self.left.0
        }

        pub fn exclusive(&mut self, _a: Loud) -> &mut &'static str {
            &mut self.left.0
        }

        pub fn ignores_self(self, _a: Loud, _: Loud) {}

        pub fn takes_a_field(self, _a: Loud) -> usize {
            let _local = Loud("local");
            let right = self.right;
            right.length() + Loud("temporary").length()
        }

        #[must_use]
        pub fn rebuilt(mut self, mut n: usize) -> Self {
            n += 1;
            self.left = Loud(["", "late"][n]);
            self.right = Loud("late");
            self
        }

        pub fn boxed(self: Box<Self>, text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
            Ok(Box::new(text.parse::<usize>()? + self.left.length()))
        }

        pub fn counted(self: Rc<Self>) -> Option<impl Display> {
            Some(self.left.length())
        }

        pub fn pinned(self: Pin<&mut Self>, _a: Loud) -> &str {
            self.get_mut().left.0
        }

        pub fn asserts(self) -> ! {
            assert!(self.left.0.is_empty());
            std::process::abort()
        }

        pub fn into_closure(self) -> impl Fn(&str) -> usize {
            move |text| text.len() + self.left.length()
        }

        /// # Safety
        /// It must point to a number.
        pub unsafe fn reads(self, from: *const u8) -> u8 {
            unsafe { *from }
        }

        #[cfg_attr(feature = "annotated", mpiscope::region(bytes_in = self.left.length()))]
        pub fn consumed_with_options(self, _a: Loud) -> usize {
            self.right.length()
        }

        pub async fn shared_later(&self, _a: Loud) -> &str {
            pause().await;
            self.left.0
        }

        pub async fn consumed_later(mut self, _a: Loud, _: Loud) -> usize {
            pause().await;
            self.left.0 = "changed";
            self.right.length()
        }

        pub async fn consumed_and_cancelled(self, _a: Loud) {
            let _local = Loud("local");
            pause().await;
        }
    }

    impl Loud {
        pub fn assigns_for_its_drop(mut self) {
            self.0 = "assigned";
        }

        pub async fn assigns_for_its_drop_later(mut self) {
            self.0 = "assigned";
        }

        #[track_caller]
        pub fn tracked_consumer(self, _a: Self) -> u32 {
            std::panic::Location::caller().line()
        }
    }

    #[derive(Debug, Copy)]
    pub struct Vector<T>(pub T);

    impl<T: Copy> Clone for Vector<T> {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl<T: Add<Output = T> + Copy> Add for Vector<T> {
        type Output = Self;

        fn add(self, Self(other): Self) -> Self::Output {
            Self(self.0 + other)
        }
    }

    pub trait Solver: Sized {
        fn required(&self) -> usize;

        fn provided(self, a: Loud) -> usize {
            self.required() + a.length()
        }

        async fn provided_later(&self) {
            pause().await;
        }
    }

    impl Solver for Loud {
        fn required(&self) -> usize {
            1
        }
    }
}

#[cfg_attr(feature = "annotated", mpiscope::region)]
trait Mesh {
    fn in_annotated_trait(&self) {}

    #[cfg_attr(feature = "annotated", mpiscope::region(skip))]
    fn untimed_in_trait(&self) {}
}

impl Mesh for u8 {}

pub fn run() {
    use table::*;
    let late = || Pair { left: Loud("late"), right: Loud("late") };
    cases! {
        late().shared(Loud("a"));
        late().exclusive(Loud("a"));
        pair().ignores_self(Loud("a"), Loud("b"));
        pair().takes_a_field(Loud("a"));
        pair().rebuilt(0).left.0;
        Box::new(pair()).boxed("1").map(|it| it.to_string());
        Rc::new(pair()).counted().map(|it| it.to_string());
        pin!(late()).pinned(Loud("a"));
        panic_of(|| pair().asserts());
        late().into_closure()("text");
        unsafe { pair().reads(&7) };
        pair().consumed_with_options(Loud("a"));
        finish(late().shared_later(Loud("a")));
        finish(pair().consumed_later(Loud("a"), Loud("b")));
        cancel(pair().consumed_and_cancelled(Loud("a")));
        Loud("self").assigns_for_its_drop();
        finish(Loud("self").assigns_for_its_drop_later());
        Loud("late").tracked_consumer(Loud("a"));
        Vector(1).clone() + Vector(2);
        Loud("self").provided(Loud("a"));
        finish(Loud("late").provided_later());
        (1.in_annotated_trait(), 1.untimed_in_trait());
    }
}
