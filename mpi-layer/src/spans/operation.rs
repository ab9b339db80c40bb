//! A span that counts as one MPI call, and what the real calls inside it tell it.

use std::cell::Cell;

use mpiscope_core::{
    function::MpiFunction,
    profile::Bytes,
    recorder::{CallPath, Counters, Token},
    run::Writer,
};

use super::operation_fields::DeclaredBytes;

/// The operation that a thread is in. They don't nest, as MPI time counts once.
#[derive(Clone, Copy)]
#[cfg_attr(not(intercepts), allow(dead_code))]
pub struct WatchedOperation {
    token: Token,
    pub function: MpiFunction,
    pub path: &'static CallPath,
    states_bytes: bool,
    recorded: DeclaredBytes,
    pub inner: InnerCalls,
}

/// What real MPI calls have done inside an operation.
#[derive(Clone, Copy, Default)]
pub struct InnerCalls {
    /// Whether the operation's own function was called. That books its own bytes on the path.
    pub called_itself: bool,
    /// The size of what those calls moved or completed.
    pub own_size: u64,
    /// The payload of calls to other functions.
    pub other_bytes: Option<Bytes>,
    /// What completed receives have already booked on the path.
    pub booked_incoming: u64,
}

impl InnerCalls {
    pub fn add_other_bytes(&mut self, bytes: Bytes) {
        self.other_bytes = Some(self.other_bytes.unwrap_or_default().plus(bytes));
    }

    fn add(&mut self, later: Self) {
        self.called_itself |= later.called_itself;
        self.own_size = self.own_size.saturating_add(later.own_size);
        self.booked_incoming = self.booked_incoming.saturating_add(later.booked_incoming);
        later.other_bytes.into_iter().for_each(|bytes| self.add_other_bytes(bytes));
    }
}

thread_local! {
    static OPERATION: Cell<Option<WatchedOperation>> = const { Cell::new(None) };
}

/// Changes the operation that this thread is in, if it is in one.
pub fn update<R>(change: impl FnOnce(&mut WatchedOperation) -> R) -> Option<R> {
    let mut operation = OPERATION.get()?;
    let result = change(&mut operation);
    OPERATION.set(Some(operation));
    Some(result)
}

/// Where the bytes of a request that a step starts go: it may outlive the operation.
#[cfg(intercepts)]
#[cold]
pub fn path_for_late_bytes() -> Option<&'static CallPath> {
    OPERATION.get().filter(|operation| !operation.states_bytes).map(|operation| operation.path)
}

pub(super) fn is_watched(token: Token) -> bool {
    OPERATION.get().is_some_and(|operation| operation.token == token)
}

/// Takes bytes that are recorded on a span, if that is the operation that this thread is in.
pub(super) fn record_bytes(token: Token, bytes: DeclaredBytes) {
    if is_watched(token) && bytes != DeclaredBytes::default() {
        update(|operation| {
            operation.recorded.update(bytes);
            operation.states_bytes = true;
        });
    }
}

/// The bytes that a span states, and for an operation what has been seen of the real ones.
#[derive(Clone, Copy, Default)]
pub(super) struct Payload {
    /// `None` for a region.
    pub function: Option<MpiFunction>,
    pub declared: DeclaredBytes,
    inner: InnerCalls,
}

impl Payload {
    pub fn new(function: Option<MpiFunction>, declared: DeclaredBytes) -> Self {
        Self { function, declared, inner: InnerCalls::default() }
    }

    /// MPI time counts once, under the outermost operation.
    pub fn counts_on(&self, writer: &Writer) -> bool {
        self.function.is_none() || !writer.path().within_mpi
    }

    /// Watches the calls inside an operation that has just been entered.
    #[inline]
    pub fn watch(&self, writer: &Writer, token: Token) {
        if let Some(function) = self.function.filter(|_| writer.path().within_mpi) {
            OPERATION.set(Some(WatchedOperation {
                token,
                function,
                path: writer.path(),
                states_bytes: self.declared != DeclaredBytes::default(),
                recorded: DeclaredBytes::default(),
                inner: InnerCalls::default(),
            }));
        }
    }

    #[inline]
    pub fn stop_watching(&mut self, token: Token) {
        if self.function.is_some()
            && is_watched(token)
            && let Some(operation) = OPERATION.take()
        {
            self.declared.update(operation.recorded);
            self.inner.add(operation.inner);
        }
    }

    /// Books the named function's real bytes if there were any, else the declared ones, else
    /// those of the other calls inside.
    pub fn book(&self, counters: &Counters, ns: u64) {
        let (DeclaredBytes { incoming, outgoing }, inner) = (self.declared, self.inner);
        let Some(function) = self.function else {
            if self.declared != DeclaredBytes::default() {
                counters.add_declared(incoming, outgoing);
            }
            return;
        };
        let size = match (incoming.max(outgoing), inner.other_bytes) {
            _ if inner.called_itself => inner.own_size,
            (None, None) => 0,
            (None, Some(bytes)) => {
                counters.add_declared(Some(bytes.incoming), Some(bytes.outgoing));
                bytes.larger()
            }
            (Some(larger), _) => {
                let unbooked = incoming.map(|all| all.saturating_sub(inner.booked_incoming));
                counters.add_declared(unbooked, outgoing);
                larger
            }
        };
        if size > 0 && !inner.called_itself {
            counters.add_message(size);
        }
        if function.role().can_idle() {
            counters.add_timing(size, mpiscope_core::recorder::DataLayout::Contiguous, ns);
        }
    }
}
