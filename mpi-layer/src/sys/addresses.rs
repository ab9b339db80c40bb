//! Turns an instruction's address into a module and an offset, which are the same on every rank.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use mpiscope_core::{
    limits::SYMBOL_BYTES,
    lock::{BRIEFLY, locked_within},
    profile::{Address, Module, ModuleIdentity},
};

use super::{
    modules::LoadedModule,
    thread::{is_guest, resident},
};

/// The modules in which an address has been looked up. Statics, as `dlclose` has no other way to them.
static KNOWN: Mutex<Vec<(LoadedModule, Arc<Module>)>> = Mutex::new(Vec::new());
/// Changes when one of them is unloaded, as another may then take its addresses.
pub static UNLOADS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);

/// An instruction's module and offset. `None` for code that was made at run time.
pub fn locate(instruction: usize) -> Option<Address> {
    let within = |(loaded, module): &(LoadedModule, Arc<Module>)| {
        loaded.holds(instruction).then(|| Address {
            offset: instruction.wrapping_sub(loaded.bias) as u64,
            module: module.clone(),
        })
    };
    if let Some(address) = locked_within(&KNOWN, BRIEFLY)?.iter().find_map(within) {
        return Some(address);
    }
    let loaded = LoadedModule::holding(instruction)?;
    let module = Arc::new(describe(&loaded));
    let entry = (loaded, module);
    let address = within(&entry);
    locked_within(&KNOWN, BRIEFLY)?.push(entry);
    address
}

fn describe(loaded: &LoadedModule) -> Module {
    const PATIENCE: Duration = Duration::from_secs(1);
    let as_loaded = module(&loaded.name, loaded.build_id.clone().map(ModuleIdentity::BuildId));
    if loaded.name.is_absolute() && loaded.build_id.is_some() {
        return as_loaded;
    }
    // The rest takes the file system, which is not for a thread of the program's.
    let (loaded, known) = (loaded.clone(), as_loaded.identity.clone());
    let look_at_file = move || {
        let path = loaded.path();
        // This is the file that is running, even if another has taken its place.
        let is_executable = std::env::current_exe().is_ok_and(|executable| executable == path);
        let running = if is_executable { Path::new("/proc/self/exe") } else { &path };
        let of_file = || fs::metadata(running).ok().map(|file| ModuleIdentity::of_file(&file));
        module(&path, loaded.build_id.is_some().then_some(known).or_else(of_file))
    };
    if is_guest() {
        look_at_file()
    } else {
        resident::errand(look_at_file).wait(PATIENCE).unwrap_or(as_loaded)
    }
}

fn module(path: &Path, identity: Option<ModuleIdentity>) -> Module {
    let path = Some(path.to_string_lossy()).filter(|path| path.len() <= SYMBOL_BYTES);
    Module {
        path: path.unwrap_or_default().trim_end_matches(" (deleted)").into(),
        identity: identity.unwrap_or_default(),
    }
}

/// Called at the start, so that the program's first call need not wait for the resident.
#[cfg(intercepts)]
pub fn describe_program() {
    LoadedModule::all().first().and_then(|program| locate(program.addresses.start));
}

/// Forgets those that are no longer loaded.
#[cfg(target_os = "linux")]
pub fn note_unloading() {
    if let Some(mut known) = locked_within(&KNOWN, BRIEFLY) {
        let before = known.len();
        known.retain(|(was, _)| {
            LoadedModule::holding(was.addresses.start).is_some_and(|is| is.name == was.name)
        });
        UNLOADS.fetch_add(before - known.len(), std::sync::atomic::Ordering::Relaxed);
    }
}
