//! Tells whether the program's MPI calls have gone past the wrappers.

use super::generated::REAL_FUNCTIONS;
use crate::sys::{modules::LoadedModule, next::NextDefinition};

/// For the end of the run. `starts` are those of `MPI_Init` and its kin.
pub fn warning(starts: &[&NextDefinition]) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let was_called = |next: &&NextDefinition| next.known().is_some();
    let own = LoadedModule::holding(warning as *const () as usize)?;
    let first_definition = |next: &NextDefinition| {
        // SAFETY: the name is a C string.
        let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, next.name.as_ptr()) }.addr();
        (found != 0 && !own.holds(found)).then_some(found)
    };
    let wrapped = || REAL_FUNCTIONS.iter().map(|real| &real.next);
    let all = starts.iter().copied().chain(wrapped());
    let taken: Vec<_> = all.filter(|next| first_definition(next).is_some()).collect();
    // A tool that has passed one call on to us passes them all.
    if let Some(first) = taken.first().filter(|_| !taken.iter().any(was_called)) {
        let tool = LoadedModule::holding(first_definition(first)?)?;
        let names: Vec<_> =
            taken.iter().take(MOST_NAMED).map(|next| next.name.to_string_lossy()).collect();
        let more = match taken.len().saturating_sub(MOST_NAMED) {
            0 => String::new(),
            more => format!(" and {more} more functions"),
        };
        return Some(format!(
            "calls of {}{more} are missing, and count as compute: {} takes them past mpiscope; put \
             mpiscope first in LD_PRELOAD or on the link line",
            names.join(", "),
            tool.path().display()
        ));
    }
    (!wrapped().any(|next| was_called(&next))).then(|| {
        "no MPI call was seen: if the program makes any, they go past mpiscope, as through a private \
         handle from dlopen, PMPI names, or Fortran bindings that are linked statically or loaded late; have it call the MPI_ functions by name"
            .into()
    })
}
