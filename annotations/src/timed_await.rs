//! An `.await` in an annotated async fn. The fn's region stops while it is pending.

use std::{
    panic::AssertUnwindSafe,
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
};

use crate::async_region::AsyncRegion;

/// How an await reaches the region of its fn.
pub trait RegionAccess {
    fn change(&mut self, change: impl FnOnce(&mut AsyncRegion));
}

impl RegionAccess for &mut AsyncRegion {
    #[inline]
    fn change(&mut self, change: impl FnOnce(&mut AsyncRegion)) {
        change(self);
    }
}

/// For a region that the awaited block itself starts, since its options need the block's variables.
#[derive(Default)]
pub struct RegionSlot(Mutex<AsyncRegion>);

impl RegionSlot {
    pub fn start(&self, mut region: AsyncRegion) {
        region.resume();
        *self.lock() = region;
    }

    fn lock(&self) -> MutexGuard<'_, AsyncRegion> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RegionAccess for &RegionSlot {
    #[inline]
    fn change(&mut self, change: impl FnOnce(&mut AsyncRegion)) {
        change(&mut self.lock());
    }
}

/// Leaves the region running however the await ends, so that the time to drop a cancelled call's
/// variables is part of it.
struct ResumeOnDrop<R: RegionAccess>(AssertUnwindSafe<R>);

impl<R: RegionAccess> Drop for ResumeOnDrop<R> {
    #[inline]
    fn drop(&mut self) {
        self.0.change(AsyncRegion::resume);
    }
}

pin_project_lite::pin_project! {
    pub struct TimedAwait<F, R: RegionAccess> {
        // It drops before the future.
        region: ResumeOnDrop<R>,
        #[pin]
        future: F,
    }
}

#[inline]
pub fn timed_await<F: IntoFuture, R: RegionAccess>(
    (future, region): (F, R),
) -> TimedAwait<F::IntoFuture, R> {
    TimedAwait { region: ResumeOnDrop(AssertUnwindSafe(region)), future: future.into_future() }
}

impl<F: Future, R: RegionAccess> Future for TimedAwait<F, R> {
    type Output = F::Output;

    /// A panic unwinds through the fn, which drops its region.
    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.region.0.change(AsyncRegion::resume);
        let poll = this.future.poll(context);
        if poll.is_pending() {
            this.region.0.change(AsyncRegion::suspend);
        }
        poll
    }
}
