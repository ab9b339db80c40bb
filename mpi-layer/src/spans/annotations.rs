//! The profiler's side of `mpiscope-annotations`: the functions that its guards call.

use mpiscope_annotations::__profiler::{
    self as abi, CallState, Opening, Profiler, Site, Text, handshake,
};
use mpiscope_core::{
    recorder::{Overhead, Token},
    run::{with_leased_writer, with_writer},
};

use super::{
    call::AnnotatedCall,
    labels, removed,
    uncounted::{self, Uncounted},
};
use crate::{ffi::comm_handle::CommHandle, state::switches, sys::catch_panic};

/// For annotations that are linked with this copy, and so share its tracing.
const LINKED: Profiler = Profiler {
    level,
    times_without_span,
    enter_direct,
    enter_named,
    enter_span,
    exit,
    exit_span,
    begin,
    resume,
    suspend,
    end,
    barrier,
    stop_counting: uncounted::stop_counting,
};

/// For the annotations of a program that this copy is preloaded into. No span of theirs can arrive.
#[cfg(feature = "mpi")]
pub const PRELOADED: Profiler = {
    extern "C" fn always(_: &'static Site) -> bool {
        true
    }
    extern "C" fn exit_shielded(token: abi::Token) {
        catch_panic(|| with_writer(|writer| writer?.exit(Token(token))));
    }
    Profiler { times_without_span: always, exit_span: exit_shielded, ..LINKED }
};

/// It runs before the annotations would look for a preloaded profiler, and so before `main`.
#[cfg(not(feature = "off"))]
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array.00200"))]
static INSTALL: extern "C" fn() = {
    extern "C" fn install() {
        abi::install(&LINKED);
    }
    install
};

extern "C" fn level() -> u8 {
    switches::level()
}

/// `main` starts before it can call `init()`, so it is timed in case it does.
extern "C" fn times_without_span(site: &'static Site) -> bool {
    !removed::note_if_expected(site) && site.name.bytes() == b"main" && site.inner_item.is_some()
}

extern "C" fn enter_direct(site: &Site) -> Option<abi::Token> {
    let _uncounted = Uncounted::recording();
    if !handshake::is_standalone_current() {
        return None;
    }
    enter(site, None)
}

extern "C" fn enter_span(site: &Site, accepted: Option<abi::Token>) -> Option<abi::Token> {
    enter(site, accepted)
}

#[inline(always)]
fn enter(site: &Site, accepted: Option<abi::Token>) -> Option<abi::Token> {
    let entered_again = with_leased_writer(|writer| {
        let token = accepted.map_or_else(|| writer.fresh_token(), Token);
        writer.try_enter(labels::known(site)?, token)
    });
    entered_again.flatten().map(|token| token.0).or_else(|| enter_anew(site, accepted))
}

#[inline(never)]
fn enter_anew(site: &Site, accepted: Option<abi::Token>) -> Option<abi::Token> {
    catch_panic(|| {
        with_writer(|writer| {
            let writer = writer?;
            let token = accepted.map_or_else(|| writer.fresh_token(), Token);
            writer.enter(labels::of_site(site), token);
            Some(token.0)
        })
    })?
}

extern "C" fn enter_named(site: &Site, name: Text) -> Option<abi::Token> {
    let _uncounted = Uncounted::recording();
    if !handshake::is_standalone_current() {
        return None;
    }
    let source = Some(labels::known_source(site)?);
    Some(with_leased_writer(|writer| writer.try_enter_named(name.bytes(), source))??.0)
}

extern "C" fn exit(token: abi::Token) {
    let _uncounted = Uncounted::recording();
    stop_timing(Token(token), None);
}

extern "C" fn exit_span(token: abi::Token) {
    stop_timing(Token(token), Some(Overhead::Span));
}

#[inline(always)]
fn stop_timing(token: Token, overhead: Option<Overhead>) {
    #[cold]
    #[inline(never)]
    fn without_a_lease(token: Token) {
        with_writer(|writer| writer?.exit_out_of_line(token));
    }
    let stopped = with_leased_writer(
        #[inline(always)]
        |writer| {
            if let (Some(ended), Some(overhead)) = (writer.exit(token), overhead) {
                ended.counters.add_overhead(overhead)
            }
        },
    );
    stopped.unwrap_or_else(|| without_a_lease(token));
}

const _: () = assert!(
    size_of::<AnnotatedCall>() <= size_of::<CallState>()
        && align_of::<AnnotatedCall>() <= align_of::<CallState>()
);

unsafe extern "C" fn begin(site: &Site, opening: &Opening) -> CallState {
    // SAFETY: the caller gives a name that is UTF-8.
    let name = opening.name.map(|name| unsafe { str::from_utf8_unchecked(name.bytes()) });
    let call = catch_panic(|| AnnotatedCall::begin(site, name, opening)).unwrap_or_default();
    let mut state = CallState::uninit();
    // SAFETY: it fits, as is asserted above. It owns no memory, so it needs no drop.
    unsafe { state.as_mut_ptr().cast::<AnnotatedCall>().write(call) };
    state
}

/// Defines functions that call a method of the call in a state that [`begin`] gave.
macro_rules! steps {
    ($($step:ident)*) => {$(
        unsafe extern "C" fn $step(state: &mut CallState) {
            // SAFETY: the caller has this state from `begin`.
            let call = unsafe { &mut *state.as_mut_ptr().cast::<AnnotatedCall>() };
            catch_panic(|| call.$step());
        }
    )*};
}
steps!(resume suspend end);

/// The bits of a communicator's handle, which is a pointer or an integer.
pub fn bits_of(_comm: CommHandle) -> usize {
    #[cfg(feature = "mpi")]
    return _comm.raw.0 as usize;
    #[cfg(not(feature = "mpi"))]
    0
}

/// No filter has a say in it, as the ranks' filters may differ.
#[cfg(feature = "mpi")]
unsafe extern "C" fn barrier(site: &Site, name: Option<&Text>, comm: usize) {
    let comm = CommHandle { raw: mpi::ffi::MPI_Comm(comm as _), borrowed: Default::default() };
    let timing = || super::own_time::OwnTime::start(labels::of_barrier(site, name));
    catch_panic(|| {
        let comm = crate::ffi::barrier::before_phase(comm, timing)?;
        with_leased_writer(|writer| {
            crate::trace::Tracer::of(writer).map(|tracer| tracer.own_barrier(&comm))
        })
    });
}

#[cfg(not(feature = "mpi"))]
extern "C" fn barrier(_: &Site, _: Option<&Text>, _: usize) {}
