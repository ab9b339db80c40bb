//! Compiles the constants that only C can see, and writes a wrapper for each function that the
//! installed `mpi.h` declares. The serial build does neither.

#[cfg(feature = "mpi")]
mod wrappers;

/// Whether MPI calls other than start and finish are wrapped. The source sees it as `cfg(intercepts)`.
const INTERCEPTS: bool = cfg!(all(feature = "intercept", not(feature = "off")));

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rustc-env=MPISCOPE_BUILD_PROFILE={}", std::env::var("PROFILE")?);
    println!("cargo::rustc-check-cfg=cfg(intercepts, has_sessions, open_mpi)");
    if INTERCEPTS {
        println!("cargo::rustc-cfg=intercepts");
    }
    println!("cargo::rustc-check-cfg=cfg(wraps_libc, sees_departures)");
    if wraps_libc() {
        println!("cargo::rustc-cfg=wraps_libc");
        if has_assembly() {
            println!("cargo::rustc-cfg=sees_departures");
        }
    }
    #[cfg(feature = "mpi")]
    {
        let compiler = constants_compiler()?;
        compiler.try_compile("mpiscope_constants")?;
        let header = String::from_utf8_lossy(&compiler.try_expand()?).into_owned();
        if header.contains("ompi_mpi_comm_world") {
            println!("cargo::rustc-cfg=open_mpi");
        }
        if INTERCEPTS {
            // Open MPI 5 has them, though it says that it is MPI 3.
            if header.contains("PMPI_Session_init") {
                println!("cargo::rustc-cfg=has_sessions");
            }
            wrappers::write(&header)?;
        }
    }
    Ok(())
}

/// Whether we can interpose the C library's functions, which needs glibc as a shared library.
/// The serial build does so through a jump in assembly.
fn wraps_libc() -> bool {
    let is_glibc = target("OS") == "linux" && target("ENV") == "gnu";
    let can_define = cfg!(feature = "mpi") || has_assembly();
    is_glibc && can_define && !target("FEATURE").contains("crt-static") && !cfg!(feature = "off")
}

/// Whether the processor is one of those that our assembly is written for.
fn has_assembly() -> bool {
    ["x86_64", "aarch64"].contains(&&*target("ARCH"))
}

fn target(part: &str) -> String {
    std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default()
}

/// Finds MPI the way that mpi-sys does, so that both see the same header.
#[cfg(feature = "mpi")]
fn constants_compiler() -> Result<cc::Build, String> {
    let library = build_probe_mpi::probe().map_err(|reasons| {
        let reasons: Vec<String> = reasons.iter().map(ToString::to_string).collect();
        format!(
            "no MPI found; install one, or set `default-features = false`: {}",
            reasons.join("; ")
        )
    })?;
    let mut compiler = cc::Build::new();
    compiler.file("build/constants.c").includes(&library.include_paths);
    if let Some(mpicc) = &library.mpicc {
        compiler.compiler(mpicc);
    }
    Ok(compiler)
}
