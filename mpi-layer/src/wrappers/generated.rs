//! The exported functions, which `build/wrappers.rs` writes from core's function table.
//!
//! SAFETY: each passes its caller's arguments on unchanged, to a function of the same signature.

#![allow(
    unused_imports,
    deprecated,
    non_upper_case_globals,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]

use std::{
    ffi::{c_char, c_int, c_void},
    mem::transmute,
    ptr::null_mut,
};

use mpi::ffi::*;
use mpiscope_core::function::MpiFunction;

use super::{
    arguments::{TransferMode::*, data, each, from, no_data, to, typed, varying},
    general::{GeneralWrapper, timed},
    quick,
    shapes::{CompletionReport::*, *},
};
use crate::{
    ffi::lineage::Descent::*,
    sys::{next::NextDefinition, unwind::Anchor},
};

include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
