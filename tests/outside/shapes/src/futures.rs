#![forbid(unreachable_code, unused_braces, unused_parens, unused_mut, unsafe_code)]

use crate::support::{Loud, cancel, finish, panic_of, pause, with_auto_traits};

macro_rules! return_if {
    ($condition:expr, $future:expr) => {
        if $condition {
            return $future;
        }
    };
}

/// Drops something in its second poll.
async fn polled_twice() -> u8 {
    pause().await;
    drop(Loud("polled"));
    2
}

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use std::{
        future::{Future, Ready, ready},
        panic::UnwindSafe,
        pin::Pin,
    };

    use super::{Loud, pause, polled_twice};

    pub type Reply<'a> = Pin<Box<dyn Future<Output = u8> + Send + 'a>>;
    pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T>>>;

    pub fn block_alone(a: Loud) -> impl Future<Output = usize> + Send + Sync + UnwindSafe {
        async move {
            pause().await;
            a.length()
        }
    }

    pub fn leaves_an_argument(_a: Loud) -> impl Future<Output = u8> {
        async { 1 }
    }

    pub fn sets_up(a: Loud, _b: Loud) -> impl Future<Output = usize> {
        let _local = Loud("local");
        async move {
            pause().await;
            a.length()
        }
    }

    pub fn passes_on(is_early: bool) -> impl Future<Output = u8> {
        return_if!(is_early, polled_twice());
        if is_early { unreachable!() } else { polled_twice() }
    }

    pub fn stays_unpin() -> impl Future<Output = u8> + Unpin {
        ready(1)
    }

    pub fn stays_cloneable() -> impl Future<Output = u8> + Clone {
        ready(1)
    }

    pub fn returns_early_boxed(n: u8, _a: Loud) -> Pin<Box<dyn Future<Output = u8>>> {
        if n == 0 {
            return Box::pin(async { polled_twice().await });
        }
        Box::pin(async { 1 })
    }

    pub fn under_an_alias(n: &u8) -> Reply<'_> {
        match n {
            0 => Box::pin(polled_twice()),
            _ => Box::pin(async move { *n }),
        }
    }

    /// `T` need not outlive the box.
    pub fn hands_back<T>(future: BoxFuture<T>) -> BoxFuture<T> {
        future
    }

    pub fn boxed_opaque(_n: u8) -> Pin<Box<impl Future<Output = u8>>> {
        let one = 1;
        Box::pin(async move { polled_twice().await + one })
    }

    #[derive(Debug)]
    pub struct NoFuture(pub u8);

    pub fn only_named_like_one(_a: Loud) -> NoFuture {
        NoFuture(1)
    }

    pub fn named_type(_a: Loud) -> Ready<u8> {
        ready(1)
    }

    pub fn is_cancelled(a: Loud) -> impl Future<Output = ()> {
        let _local = Loud("local");
        async move {
            pause().await;
            drop(a);
        }
    }

    pub fn fails_in_set_up(a: Loud) -> impl Future<Output = ()> {
        assert!(a.0.is_empty());
        async {}
    }

    #[track_caller]
    pub fn tracks_its_caller() -> impl Future<Output = u32> {
        let line = std::panic::Location::caller().line();
        async move { line }
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(bytes_out = a.length()))]
    pub fn future_with_options(a: Loud, _b: Loud) -> impl Future<Output = usize> {
        let length = a.length();
        async move { usize::from(polled_twice().await) + length }
    }
}

pub fn run() {
    use table::*;
    cases! {
        finish(with_auto_traits(block_alone(Loud("a"))));
        finish(leaves_an_argument(Loud("a")));
        finish(with_auto_traits(sets_up(Loud("a"), Loud("b"))));
        finish(passes_on(true));
        finish(&mut stays_unpin());
        finish(stays_cloneable().clone());
        finish(returns_early_boxed(0, Loud("a")));
        finish(under_an_alias(&0));
        finish(hands_back(Box::pin(polled_twice())));
        finish(boxed_opaque(1));
        only_named_like_one(Loud("a")).0;
        named_type(Loud("a")).into_inner();
        cancel(is_cancelled(Loud("a")));
        panic_of(|| fails_in_set_up(Loud("a")));
        finish(tracks_its_caller());
        finish(future_with_options(Loud("a"), Loud("b")));
    }
}
