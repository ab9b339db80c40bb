//! MPI-IO.

use std::ffi::c_int;

use mpi::ffi::{MPI_Comm, MPI_File, MPI_Request};
use mpiscope_core::{function::Role, measure::trace::Event, profile::Bytes};

use super::{
    begin::begin_without_message,
    owners::{end_owner, make_owner},
};
use crate::{
    ffi::handles::Handle,
    wrappers::{
        arguments::{TransferMode, TypedCount},
        awaited::Awaited,
        booking::Booker,
        requests::{TracedPost, TransferKind, with_table},
        series::{Series, SeriesOwner},
        status::arrived,
        wrapper::Wrapper,
    },
};

/// Who takes part in a read or a write.
#[derive(Clone, Copy)]
pub enum FileAccess {
    Alone,
    /// All that have opened this file.
    Together(MPI_File),
}

impl FileAccess {
    fn trace(self, booker: Booker) -> TracedPost {
        let (Self::Together(file), Some(tracer)) = (self, booker.tracer()) else {
            return TracedPost::NONE;
        };
        let is_blocking = booker.function.role() != Role::Posting;
        Series::next_call(tracer, SeriesOwner::File(file.key()), Some(booker.function), is_blocking)
    }
}

pub unsafe fn open_file(wrapper: &Wrapper, comm: MPI_Comm, file: *mut MPI_File) -> c_int {
    // SAFETY: the arguments are the call's.
    unsafe { make_owner(wrapper, comm, &|| SeriesOwner::File((*file).key())) }
}

pub unsafe fn close_file(wrapper: &Wrapper, file: *mut MPI_File) -> c_int {
    // SAFETY: the handle is the caller's.
    end_owner(wrapper, unsafe { file.as_ref() }.map(|file| SeriesOwner::File(file.key())))
}

/// For a collective call that moves no data of the program's.
pub unsafe fn on_file(wrapper: &Wrapper, file: MPI_File) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| _ = FileAccess::Together(file).trace(booker))
}

/// Its bytes are booked at once, so that a wait for it doesn't pass for a wait for a message.
pub unsafe fn write_file(
    wrapper: &Wrapper,
    access: FileAccess,
    data: TypedCount,
    mode: TransferMode,
) -> c_int {
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        booker.payload(Bytes::outgoing(data.bytes()));
        begin_without_message(booker, TransferKind::Nothing, mode, access.trace(booker));
    })
}

pub unsafe fn end_file_write(wrapper: &Wrapper, file: MPI_File) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| trace_end_of_split(booker, file))
}

fn trace_end_of_split(booker: Booker, file: MPI_File) {
    if let Some(tracer) = booker.tracer()
        && let Some(post) = Series::last_post(SeriesOwner::File(file.key()))
    {
        tracer.write(Event::Completed(post));
    }
}

pub unsafe fn post_file_read(
    wrapper: &Wrapper,
    access: FileAccess,
    request: *mut MPI_Request,
) -> c_int {
    let mode = TransferMode::Posted(request);
    // SAFETY: the call has succeeded.
    wrapper.record(Awaited::Unknown, |booker| unsafe {
        begin_without_message(booker, TransferKind::FileRead, mode, access.trace(booker));
    })
}

/// A read may end early, at the end of the file.
pub unsafe fn read_file(wrapper: &Wrapper, access: FileAccess) -> c_int {
    // SAFETY: the status is the caller's.
    wrapper.intercept(|call| unsafe {
        wrapper.time_with_status(call, Awaited::Unknown, |booker, status| {
            booker.payload(Bytes::incoming(arrived(status).bytes));
            access.trace(booker);
        })
    })
}

pub unsafe fn begin_file_read(wrapper: &Wrapper, file: MPI_File) -> c_int {
    wrapper.record(Awaited::Unknown, |booker| {
        with_table(|table| table.split_reads.insert(file.key(), booker.defer()));
        FileAccess::Together(file).trace(booker);
    })
}

pub unsafe fn end_file_read(wrapper: &Wrapper, file: MPI_File) -> c_int {
    // SAFETY: the status is the caller's.
    wrapper.intercept(|call| unsafe {
        let starter = with_table(|table| table.split_reads.remove(&file.key())).flatten();
        wrapper.time_with_status(call, Awaited::Unknown, |booker, status| {
            booker.received_for(starter, None, arrived(status).bytes);
            trace_end_of_split(booker, file);
        })
    })
}
