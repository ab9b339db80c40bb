//! The exported functions, which `build/wrappers.rs` writes from core's function table.
//!
//! SAFETY: each passes its caller's arguments on unchanged, to a function of the same signature.

#![allow(unused_imports, deprecated, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::{
    cell::Cell,
    ffi::{c_char, c_int, c_void},
    mem::transmute,
    ptr::null_mut,
};

use mpi::ffi::*;
use mpiscope_core::function::MpiFunction;

use super::{
    arguments::{TransferMode::*, data, each, from, no_data, to, typed, varying},
    payload::CollectiveBuffers::*,
    shapes::{CompletionReport::*, FileAccess::*, *},
    wrapper::{Forward, RealFunction, Wrapper, only_time},
};
use crate::{ffi::communicator::Descent::*, sys::unwind::Anchor};

include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
