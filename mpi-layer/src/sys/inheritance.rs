//! Keeps the preload library out of the children that a rank starts.
//!
//! They would load it and its MPI for nothing, and a child with an MPI of its own would be stopped.
//! Until MPI starts, the process may be a script around the real program, so nothing changes before that.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::OnceLock,
};

/// `mpiscope run` puts this first in `ASAN_OPTIONS`.
const ANY_LOAD_ORDER: &[u8] = b"verify_asan_link_order=0:";

struct Variable {
    name: &'static str,
    #[cfg_attr(not(intercepts), allow(dead_code))]
    with_us: OsString,
    without_us: OsString,
}

/// A static, as the wrapper of a spawn has no other way to it.
static WITHDRAWN: OnceLock<Vec<Variable>> = OnceLock::new();

/// `library` is the name under which it was loaded.
pub fn withdraw(library: &Path) {
    let other_libraries = |list: &[u8]| {
        let is_ours =
            |name: &[u8]| Path::new(OsStr::from_bytes(name)).file_name() == library.file_name();
        let names = list.split(|byte| b": ".contains(byte));
        let (ours, others): (Vec<_>, Vec<_>) = names.partition(|name| is_ours(name));
        (!ours.is_empty()).then(|| others.join(&b':'))
    };
    let other_options = |list: &[u8]| list.strip_prefix(ANY_LOAD_ORDER).map(Vec::from);
    WITHDRAWN.get_or_init(|| {
        let found =
            [variable("LD_PRELOAD", &other_libraries), variable("ASAN_OPTIONS", &other_options)];
        found.into_iter().flatten().inspect(|it| set(it.name, &it.without_us)).collect()
    });
}

fn variable(name: &'static str, strip: &dyn Fn(&[u8]) -> Option<Vec<u8>>) -> Option<Variable> {
    let with_us = env::var_os(name)?;
    let without_us = OsStr::from_bytes(&strip(with_us.as_bytes())?).into();
    Some(Variable { name, with_us, without_us })
}

/// For a spawn, whose job is profiled too. A process without a launcher starts one from its own variables.
#[cfg(intercepts)]
pub fn passing_on<R>(spawn: impl FnOnce() -> R) -> R {
    let is_unchanged = |it: &&Variable| env::var_os(it.name).unwrap_or_default() == it.without_us;
    let variables: Vec<_> = WITHDRAWN.get().into_iter().flatten().filter(is_unchanged).collect();
    variables.iter().for_each(|it| set(it.name, &it.with_us));
    let result = spawn();
    variables.iter().for_each(|it| set(it.name, &it.without_us));
    result
}

fn set(name: &str, value: &OsStr) {
    // SAFETY: this happens only within calls in which MPI itself changes variables.
    unsafe { if value.is_empty() { env::remove_var(name) } else { env::set_var(name, value) } }
}
