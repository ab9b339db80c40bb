//! A shared library that holds the whole serial profiler.

#[unsafe(no_mangle)]
extern "C" fn profile_kernel() {
    let _profile = mpiscope::init();
    let _all = mpiscope::scope!("all");
    annotated::kernel();
}
