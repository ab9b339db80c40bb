#![forbid(unreachable_code, unused_braces, unused_parens, unused_mut, unsafe_code)]

use crate::support::{Loud, Pair, cancel, finish, pair, panic_of, pause, with_auto_traits};

/// An await that the attribute can't see.
macro_rules! hidden_pause {
    () => {
        pause().await
    };
}

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use std::{
        convert::Infallible,
        error::Error,
        fmt::Display,
        future::{IntoFuture, Ready, ready},
        pin::pin,
        rc::Rc,
    };

    use super::{Loud, Pair, pause};

    pub async fn no_await(a: Loud, b: Loud) -> usize {
        a.length() + b.length()
    }

    pub async fn ordered(a: Loud, _b: Loud, (c, _): (Loud, Loud), _: Loud) -> usize {
        let _local = Loud("local");
        pause().await;
        a.length() + c.length() + Loud("temporary").length()
    }

    pub async fn ordered_hidden(a: Loud, _b: Loud, (c, _): (Loud, Loud), _: Loud) -> usize {
        let _local = Loud("local");
        hidden_pause!();
        c.length() + a.length() + Loud("temporary").length()
    }

    pub async fn cancelled(_a: Loud, Pair { left: _left, .. }: Pair) {
        let _local = Loud("local");
        let held = Loud("held");
        async move {
            pause().await;
            drop(held);
        }
        .await;
    }

    pub async fn untimed_never_polled(_a: Loud, _: Loud) {}

    pub struct Deferred;

    #[cfg_attr(feature = "annotated", mpiscope::region(skip))]
    impl IntoFuture for Deferred {
        type Output = u8;
        type IntoFuture = Ready<u8>;

        fn into_future(self) -> Ready<u8> {
            ready(1)
        }
    }

    pub async fn awaits_of_every_kind(total: &mut u8) -> u8 {
        let mut pinned = pin!(ready(1));
        *total += (&mut pinned).await + { Deferred }.await + ready(ready(1).await).await;
        while ready(*total < 5).await {
            pause().await;
            *total += ready(ready(1)).await.await;
        }
        let later = async || ready(1).await;
        *total + later().await
    }

    pub async fn awaits_in_an_assertion() {
        assert!(Some(pause().await).is_none());
    }

    pub async fn converts(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
        Ok(Box::new(text.parse::<u8>()?))
    }

    pub async fn converts_hidden(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
        hidden_pause!();
        if text.is_empty() {
            return Ok(Box::new(""));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }

    pub async fn opaque_hidden(text: &str) -> Result<impl Display, Box<dyn Error>> {
        hidden_pause!();
        Ok(text.parse::<u8>()?)
    }

    pub async fn scaler(k: usize) -> impl Fn(&[f64]) -> usize {
        move |values| values.len() * k
    }

    pub async fn serves(_a: Loud) -> ! {
        loop {
            pause().await;
        }
    }

    pub async fn serves_hidden(_a: Loud) -> ! {
        loop {
            hidden_pause!();
        }
    }

    pub async fn uninhabited_hidden() -> Infallible {
        loop {
            hidden_pause!();
        }
    }

    pub async fn stays_sendable(values: &[u8]) -> Rc<usize> {
        let length = Rc::new(values.len()).pow(2);
        pause().await;
        Rc::new(length)
    }

    pub async fn stays_sendable_hidden(values: &[u8]) -> Rc<usize> {
        hidden_pause!();
        Rc::new(values.len())
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(bytes_in = a.length()))]
    pub async fn awaits_with_options((a, _): (Loud, Loud), _b: Loud) -> usize {
        pause().await;
        a.length()
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(bytes_in = n))]
    pub async fn options_of_a_number(n: u8) -> u8 {
        pause().await;
        async {
            pause().await;
            n
        }
        .await
    }

    #[cfg_attr(feature = "annotated", mpiscope::region(bytes_in = a.length()))]
    pub async fn hidden_with_options((a, _): (Loud, Loud), _b: Loud) -> usize {
        hidden_pause!();
        a.length()
    }
}

/// Each awaits the next, and comes before it, so the compiler meets the whole depth at once.
macro_rules! chain {
    ($last:ident) => {
        async fn $last() -> u8 {
            pause().await;
            0
        }
    };
    ($first:ident $next:ident $($rest:ident)*) => {
        #[cfg_attr(feature = "annotated", mpiscope::region("chained"))]
        async fn $first() -> u8 {
            tracing::debug!("a log line hides no await");
            $next().await + 1
        }
        chain!($next $($rest)*);
    };
}
chain!(a b c d e f g h i j k l m n o p q r s t u v w x);

pub fn run() {
    use table::*;
    let two = || (Loud("c"), Loud("d"));
    cases! {
        finish(no_await(Loud("a"), Loud("b")));
        finish(ordered(Loud("a"), Loud("b"), two(), Loud("e")));
        finish(ordered_hidden(Loud("a"), Loud("b"), two(), Loud("e")));
        cancel(cancelled(Loud("a"), pair()));
        drop(untimed_never_polled(Loud("late"), Loud("late")));
        finish(awaits_of_every_kind(&mut 0));
        panic_of(|| finish(awaits_in_an_assertion()));
        finish(converts("1")).map(|it| it.to_string());
        finish(converts_hidden("x")).map(|it| it.to_string());
        finish(opaque_hidden("1")).map(|it| it.to_string());
        finish(scaler(2))(&[0.0; 3]);
        (cancel(serves(Loud("a"))), cancel(serves_hidden(Loud("a"))));
        cancel(uninhabited_hidden());
        finish(with_auto_traits(stays_sendable(&[0; 2])));
        finish(with_auto_traits(stays_sendable_hidden(&[0; 2])));
        finish(with_auto_traits(awaits_with_options(two(), Loud("b"))));
        finish(with_auto_traits(hidden_with_options(two(), Loud("b"))));
        finish(options_of_a_number(1));
        finish(with_auto_traits(a()));
    }
}
