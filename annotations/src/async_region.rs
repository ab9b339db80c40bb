//! The guard of an async region: timed while it runs, and counted once.

use std::panic::AssertUnwindSafe;

use crate::{
    call::{Call, CallKind},
    profiler::Uncounted,
    site::{AnnotationSite, OptionValues},
};

/// It opens suspended, and ends when it drops.
///
/// It has every auto trait, so a future that holds one loses none. The program can't reach it, so
/// it can't see it in a broken state after a panic either.
#[derive(Default)]
pub struct AsyncRegion(AssertUnwindSafe<Option<StartedRegion>>);

struct StartedRegion {
    call: Call,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NotBegun,
    Running,
    Suspended,
}

impl AsyncRegion {
    #[inline]
    pub fn off() -> Self {
        Self(AssertUnwindSafe(None))
    }

    pub fn open(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        let _uncounted = Uncounted::start();
        let call = Call::begin(site, values, CallKind::Async);
        Self(AssertUnwindSafe(Some(StartedRegion { call, progress: Progress::NotBegun })))
    }

    #[inline]
    pub(crate) fn is_off(&self) -> bool {
        self.0.is_none()
    }

    /// Runs it on this thread, unless it is running. It must be suspended before it can move.
    #[inline]
    pub fn resume(&mut self) {
        if let Some(region) = self.0.as_mut().filter(|it| it.progress != Progress::Running) {
            region.resume();
        }
    }

    #[inline]
    pub fn suspend(&mut self) {
        if let Some(region) = &mut *self.0 {
            region.suspend();
        }
    }

    /// So that dropping what a cancelled call holds is part of it. One that never ran is no call.
    pub(crate) fn resume_if_begun(&mut self) {
        if self.0.as_ref().is_some_and(|region| region.progress != Progress::NotBegun) {
            self.resume();
        }
    }
}

impl StartedRegion {
    fn resume(&mut self) {
        let _uncounted = Uncounted::start();
        self.call.resume();
        self.progress = Progress::Running;
    }

    fn suspend(&mut self) {
        let _uncounted = Uncounted::start();
        if self.progress == Progress::Running {
            self.progress = Progress::Suspended;
            self.call.suspend();
        }
    }
}

impl Drop for StartedRegion {
    fn drop(&mut self) {
        let _uncounted = Uncounted::start();
        self.suspend();
        self.call.end_async();
    }
}
