use std::{
    future::{Future, poll_fn},
    panic::{RefUnwindSafe, UnwindSafe},
    pin::pin,
    task::{Context, Poll, Waker},
};

/// Prints a call, then what it drops, then its result.
macro_rules! cases {
    ($($call:expr;)*) => {$(
        print!("{}: ", stringify!($call));
        let result = format!("{:?}", $call);
        println!("-> {result}");
    )*};
}

/// Says when it drops. That is also a region, so the profile tells in which call it was.
/// One that is meant to drop outside any has the name `late`.
#[derive(Debug)]
pub struct Loud(pub &'static str);

impl Drop for Loud {
    fn drop(&mut self) {
        let _dropping = mpiscope::scope!("drop {}", self.0);
        print!("{} ", self.0);
    }
}

impl Loud {
    pub const fn length(&self) -> usize {
        self.0.len()
    }
}

pub struct Pair {
    pub left: Loud,
    pub right: Loud,
}

pub const fn pair() -> Pair {
    Pair { left: Loud("left"), right: Loud("right") }
}

/// Pending once.
pub fn pause() -> impl Future<Output = ()> {
    let mut is_polled = false;
    poll_fn(move |_| match std::mem::replace(&mut is_polled, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
}

/// Between its polls, no region may be open.
pub fn finish<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
        let _between = mpiscope::scope!("between polls");
    }
}

/// Drops it after one poll, and says whether it was still pending.
pub fn cancel(future: impl Future) -> bool {
    pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

pub const fn with_auto_traits<T: Send + Sync + UnwindSafe + RefUnwindSafe>(value: T) -> T {
    value
}

/// The message of its panic.
pub fn panic_of<T>(call: impl FnOnce() -> T + UnwindSafe) -> Option<String> {
    let payload = std::panic::catch_unwind(call).err()?;
    payload.downcast_ref::<&str>().map(ToString::to_string)
}
