//! The future that an annotated fn returns. It takes over the fn's region.

use std::{
    mem,
    pin::Pin,
    task::{Context, Poll},
};

use crate::async_region::AsyncRegion;

pin_project_lite::pin_project! {
    pub struct TimedFuture<F> {
        #[pin]
        future: F,
        // It drops after the future.
        region: AsyncRegion,
    }

    impl<F> PinnedDrop for TimedFuture<F> {
        fn drop(this: Pin<&mut Self>) {
            this.project().region.resume_if_begun();
        }
    }
}

impl AsyncRegion {
    #[inline]
    pub fn around<F: Future>(mut self, future: F) -> TimedFuture<F> {
        self.suspend();
        TimedFuture { future, region: self }
    }
}

/// A guard, since a poll may unwind.
struct SuspendOnDrop<'a>(&'a mut AsyncRegion);

impl Drop for SuspendOnDrop<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.suspend();
    }
}

impl<F: Future> Future for TimedFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let running = SuspendOnDrop(this.region);
        running.0.resume();
        let poll = this.future.poll(context);
        if poll.is_ready() {
            *running.0 = AsyncRegion::off();
        }
        poll
    }
}

/// What a fn returns under a name that may stand for a boxed future. A macro sees only the name, so
/// method lookup decides: the inherent `timed_by` of a boxed future, or else that of the trait.
pub struct Returned<T>(pub T);

pub trait NoBoxedFuture<T> {
    fn timed_by(self, region: AsyncRegion) -> T;
}

impl<T> NoBoxedFuture<T> for Returned<T> {
    #[inline]
    fn timed_by(self, _ends_here: AsyncRegion) -> T {
        self.0
    }
}

macro_rules! boxed_futures {
    ($(($($marker:ident)*))*) => {$(
        impl<'a, T> Returned<Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>>> {
            pub fn timed_by(
                self,
                region: AsyncRegion,
            ) -> Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>> {
                if region.is_off() {
                    return self.0;
                }
                let timed: Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>> =
                    Box::pin(region.around(self.0));
                // SAFETY: only the lifetime changes. The box holds a future that is valid for 'a,
                // and a region, which borrows nothing. The compiler would also ask for `T: 'a`,
                // which the bare fn need not have, though no `T` is stored.
                unsafe { mem::transmute::<Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>>, _>(timed) }
            }
        }
    )*};
}
boxed_futures!(() (Send) (Sync) (Send Sync));
