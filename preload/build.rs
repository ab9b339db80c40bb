//! Tells the loader where the MPI library is, which may be outside its own search path.

fn main() {
    // Other packages share this script, and a file that they lack would rebuild them every time.
    println!("cargo::rerun-if-changed=Cargo.toml");
    // If there is no MPI, the build of mpi-sys says so.
    for folder in build_probe_mpi::probe().map(|library| library.lib_paths).unwrap_or_default() {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
}
