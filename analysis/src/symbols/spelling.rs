//! Names as their language writes them.

use std::{hash::BuildHasher, sync::Arc};

use mpiscope_core::{limits::SYMBOL_BYTES, profile::SourceLine};
use rustc_hash::FxBuildHasher;

pub(super) fn function_name(symbol: &str, source: Option<&SourceLine>) -> Arc<str> {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    // Compilers mark their copies and parts of a function, as in `relax.constprop.0`.
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");

    let is_plain_symbol =
        symbol.chars().all(|character| character.is_alphanumeric() || "_.$".contains(character));
    let symbol = if is_plain_symbol && !is_rust(symbol) {
        symbol.split('.').next().filter(|name| !name.is_empty()).unwrap_or(symbol)
    } else {
        symbol
    };
    let extension = source
        .and_then(|source| source.file.rsplit_once('.'))
        .map(|(_, extension)| extension.to_lowercase());
    let is_fortran =
        matches!(extension.as_deref(), Some("f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08"));
    match symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        Some((module, name)) => bounded(&format!("{module}::{name}")),
        None if is_mangled => {
            let name = demangle_rust(symbol).or_else(|| demangle_cpp(symbol));
            let name = name.as_deref().unwrap_or(symbol);
            bounded(name.rsplit_once(".llvm.").map_or(name, |(name, _)| name))
        }
        None if is_fortran && !symbol.ends_with("__") => {
            bounded(symbol.strip_suffix('_').unwrap_or(symbol))
        }
        None => bounded(symbol),
    }
}

pub(super) fn is_rust(symbol: &str) -> bool {
    demangle_rust(symbol).is_some()
}

fn demangle_rust(symbol: &str) -> Option<String> {
    addr2line::demangle(symbol, addr2line::gimli::DW_LANG_Rust)
}

/// Asks the C++ library, which comes with C++ code. A demangler in Rust takes seconds to compile.
#[cfg(unix)]
fn demangle_cpp(symbol: &str) -> Option<String> {
    use std::{
        ffi::{CStr, CString, c_char, c_int, c_void},
        ptr::null_mut,
    };
    type Demangle =
        unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

    let symbol = CString::new(symbol).ok()?;
    // SAFETY: the library stays loaded, and section 3.4 of the Itanium C++ ABI gives the function
    // this type. Without a buffer it returns null, or a string from `malloc`.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_LOCAL;
        let library = std::ptr::NonNull::new(libc::dlopen(c"libstdc++.so.6".as_ptr(), flags))?;
        let function = libc::dlsym(library.as_ptr(), c"__cxa_demangle".as_ptr());
        let demangle = std::mem::transmute::<*mut c_void, Option<Demangle>>(function)?;
        let name = demangle(symbol.as_ptr(), null_mut(), null_mut(), &mut 0);
        let text = (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
        libc::free(name.cast());
        text
    }
}

#[cfg(not(unix))]
fn demangle_cpp(_: &str) -> Option<String> {
    None
}

/// A text that is too long ends in its hash, which keeps it from any other.
pub(super) fn bounded(text: &str) -> Arc<str> {
    if text.len() <= SYMBOL_BYTES {
        return text.into();
    }
    let head: String = text.chars().take(SYMBOL_BYTES / 8).collect();
    format!("{head}…#{:016x}", FxBuildHasher.hash_one(text)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_reads_as_it_is_written() {
        for (symbol, file, name) in [
            ("_ZN3app4Grid3new17h0123456789abcdefE", "a.rs", "app::Grid::new"),
            ("_ZN3app5relax17h0123456789abcdefE.llvm.123456", "a.rs", "app::relax"),
            (
                "_ZN45_$LT$app..Grid$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE",
                "a.rs",
                "<app::Grid as core::ops::Drop>::drop",
            ),
            ("_RNvCs1234_3app5relax", "a.rs", "app::relax"),
            ("_ZN4Mesh4swapEi", "a.cpp", "Mesh::swap(int)"),
            ("_ZN4Mesh4swapEi.cold", "a.cpp", "Mesh::swap(int)"),
            ("relax.constprop.0", "a.c", "relax"),
            ("i", "a.c", "i"),
            ("free@@GLIBC_2.2.5", "a.c", "free"),
            ("relax_", "a.c", "relax_"),
            ("relax_", "a.F90", "relax"),
            ("__grid_MOD_relax", "a.f90", "grid::relax"),
        ] {
            assert_eq!(
                &*function_name(symbol, Some(&SourceLine { file: file.into(), line: 1 })),
                name
            );
        }
    }

    #[test]
    fn long_names_stay_apart() {
        let [first, second] = ["a", "b"].map(|end| bounded(&("é".repeat(SYMBOL_BYTES) + end)));
        assert!(first != second && first.len() <= SYMBOL_BYTES);
    }
}
