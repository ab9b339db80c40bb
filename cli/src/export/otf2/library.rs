//! The OTF2 library, version 3, which is loaded only when it is needed.

#![allow(non_snake_case, reason = "the names are the library's")]

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    path::Path,
};

use anyhow::{Context, anyhow, ensure};

/// OTF2's own names, and Debian's.
const FILES: [&str; 4] =
    ["libotf2.so.10", "libopen-trace-format2.so.10", "libotf2.so", "libotf2.dylib"];

/// An archive, a writer, or a list of attributes.
pub type Handle = *mut c_void;

#[must_use]
#[repr(transparent)]
pub struct ErrorCode(c_int);

#[repr(C)]
pub struct FlushCallbacks {
    /// Gives 1 if the buffer is to be written.
    pub before: extern "C" fn(*mut c_void, u8, u64, *mut c_void, bool) -> u8,
    pub after: Option<extern "C" fn()>,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// Its functions, without their prefix `OTF2_`.
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            /// Keeps them loaded.
            _file: libloading::Library,
        }

        impl Library {
            fn with_functions(file: libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures of version 3, and no older one has all the functions.
                unsafe { Ok(Self { $($name: *file.get(concat!("OTF2_", stringify!($name)).as_bytes())?,)* _file: file }) }
            }
        }
    };
}

// An event's writer takes its attributes and its time first, and a definition's its reference.
functions! {
    Error_GetDescription(c_int) -> *const c_char;
    Archive_Open(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
    Archive_SetFlushCallbacks(Handle, *const FlushCallbacks, *mut c_void) -> ErrorCode;
    Archive_SetSerialCollectiveCallbacks(Handle) -> ErrorCode;
    Archive_SetCreator(Handle, *const c_char) -> ErrorCode;
    Archive_OpenEvtFiles(Handle) -> ErrorCode;
    Archive_GetEvtWriter(Handle, u64) -> Handle;
    Archive_CloseEvtWriter(Handle, Handle) -> ErrorCode;
    Archive_CloseEvtFiles(Handle) -> ErrorCode;
    Archive_OpenDefFiles(Handle) -> ErrorCode;
    Archive_GetDefWriter(Handle, u64) -> Handle;
    Archive_CloseDefWriter(Handle, Handle) -> ErrorCode;
    Archive_CloseDefFiles(Handle) -> ErrorCode;
    Archive_GetGlobalDefWriter(Handle) -> Handle;
    Archive_Close(Handle) -> ErrorCode;
    EvtWriter_GetNumberOfEvents(Handle, *mut u64) -> ErrorCode;
    EvtWriter_Enter(Handle, Handle, u64, u32) -> ErrorCode;
    EvtWriter_Leave(Handle, Handle, u64, u32) -> ErrorCode;
    EvtWriter_MpiSend(Handle, Handle, u64, u32, u32, u32, u64) -> ErrorCode;
    EvtWriter_MpiIsend(Handle, Handle, u64, u32, u32, u32, u64, u64) -> ErrorCode;
    EvtWriter_MpiIsendComplete(Handle, Handle, u64, u64) -> ErrorCode;
    EvtWriter_MpiRecv(Handle, Handle, u64, u32, u32, u32, u64) -> ErrorCode;
    EvtWriter_MpiIrecvRequest(Handle, Handle, u64, u64) -> ErrorCode;
    EvtWriter_MpiIrecv(Handle, Handle, u64, u32, u32, u32, u64, u64) -> ErrorCode;
    EvtWriter_MpiCollectiveBegin(Handle, Handle, u64) -> ErrorCode;
    EvtWriter_MpiCollectiveEnd(Handle, Handle, u64, u8, u32, u32, u64, u64) -> ErrorCode;
    EvtWriter_NonBlockingCollectiveRequest(Handle, Handle, u64, u64) -> ErrorCode;
    EvtWriter_NonBlockingCollectiveComplete(Handle, Handle, u64, u8, u32, u32, u64, u64, u64) -> ErrorCode;
    GlobalDefWriter_WriteClockProperties(Handle, u64, u64, u64, u64) -> ErrorCode;
    GlobalDefWriter_WriteString(Handle, u32, *const c_char) -> ErrorCode;
    GlobalDefWriter_WriteParadigm(Handle, u8, u32, u8) -> ErrorCode;
    GlobalDefWriter_WriteSystemTreeNode(Handle, u32, u32, u32, u32) -> ErrorCode;
    GlobalDefWriter_WriteLocationGroup(Handle, u32, u32, u8, u32, u32) -> ErrorCode;
    GlobalDefWriter_WriteLocation(Handle, u64, u32, u8, u64, u32) -> ErrorCode;
    GlobalDefWriter_WriteRegion(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> ErrorCode;
    GlobalDefWriter_WriteGroup(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> ErrorCode;
    GlobalDefWriter_WriteComm(Handle, u32, u32, u32, u32, u32) -> ErrorCode;
}

/// Stands for no definition, and for no root.
pub const UNDEFINED: u32 = u32::MAX;

impl Library {
    /// From this file, or else from wherever the system's loader finds it.
    pub fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        // SAFETY: OTF2 runs no code of its own as it is loaded.
        let open = |file: &Path| unsafe { libloading::Library::new(file) };
        let file = match named {
            Some(file) => {
                open(file).map_err(|error| anyhow!("can't load the OTF2 library: {error}"))?
            }
            None => FILES.iter().find_map(|file| open(file.as_ref()).ok()).context(
                "this format needs the OTF2 library, version 3; install it (on Debian: \
                 libopen-trace-format2-dev), or name its file with --otf2-library",
            )?,
        };
        Self::with_functions(file)
            .map_err(|error| anyhow!("this is not version 3 of the OTF2 library: {error}"))
    }

    pub fn check(&self, ErrorCode(code): ErrorCode) -> anyhow::Result<()> {
        // SAFETY: every code has a static description.
        let description = || unsafe { CStr::from_ptr((self.Error_GetDescription)(code)) };
        ensure!(code == 0, "OTF2 says: {}", description().to_string_lossy());
        Ok(())
    }
}

pub fn non_null(handle: Handle) -> anyhow::Result<Handle> {
    ensure!(!handle.is_null(), "OTF2 can't open it");
    Ok(handle)
}
