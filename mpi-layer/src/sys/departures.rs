//! Hears of the calls that end the program past its exit handlers: `_exit`, `quick_exit` and `exec`.
//!
//! Some are variadic, which stable Rust can't define. So each name in the table gets the same stub in
//! assembly. It keeps the arguments, tells the listener, and jumps on to the C library's function.

use std::{
    arch::naked_asm,
    ffi::{c_int, c_void},
    hint::black_box,
    process,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use mpiscope_core::process::keeping_errno;

use super::next::{NextDefinition, define_symbol};

#[derive(Clone, Copy)]
pub enum Departure {
    Exit(c_int),
    /// It may fail, and return.
    Exec,
}

// Statics, as the stubs have no other way to them.
static LISTENER: OnceLock<fn(Departure)> = OnceLock::new();
/// After `vfork`, the child that calls these has its parent's memory.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// The listener must be safe in a signal handler.
pub fn watch(listener: fn(Departure)) {
    LISTENER.get_or_init(|| listener);
    PROCESS.store(process::id(), SeqCst);
}

pub fn stop_watching() {
    PROCESS.store(0, SeqCst);
}

/// Gives the function to jump to.
extern "C" fn before(row: u32, first_argument: c_int) -> *mut c_void {
    let (next, departure) = &TABLE[row as usize];
    if let Some(listener) = LISTENER.get().filter(|_| PROCESS.load(SeqCst) == process::id()) {
        keeping_errno(|| listener(departure(first_argument)));
    }
    next.look_up()
}

/// It takes the row in a register that no argument uses. SAFETY: it leaves the arguments and the stack
/// as its caller's caller set them.
#[unsafe(naked)]
unsafe extern "C" fn tell_and_jump() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
        "mov esi, edi; mov edi, r11d",
        "call {before}",
        "mov r11, rax",
        "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp r11",
        before = sym before,
    );
    // The hint is a landing pad for branch target identification.
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "hint #34",
        "stp x29, x30, [sp, #-80]!",
        "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
        "mov w1, w0; mov w0, w9",
        "bl {before}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
        "ldp x29, x30, [sp], #80",
        "br x16",
        before = sym before,
    );
}

macro_rules! stubs {
    ($($function:ident $name:literal $departure:expr;)*) => {
        #[allow(non_camel_case_types)]
        enum Row { $($function),* }

        static TABLE: [(NextDefinition, fn(c_int) -> Departure); [$(Row::$function),*].len()] =
            [$((NextDefinition::new($name), $departure)),*];

        $(
            define_symbol!($function);

            #[allow(non_snake_case)]
            #[cfg_attr(feature = "mpi", unsafe(no_mangle))]
            #[unsafe(naked)]
            unsafe extern "C" fn $function() {
                #[cfg(target_arch = "x86_64")]
                naked_asm!("mov r11d, {}; jmp {}", const Row::$function as u32, sym tell_and_jump);
                #[cfg(target_arch = "aarch64")]
                naked_asm!("hint #34; mov w9, #{}; b {}", const Row::$function as u32, sym tell_and_jump);
            }
        )*

        pub fn look_up() {
            black_box([$($function as *const ()),*]);
            TABLE.iter().for_each(|(next, _)| _ = next.look_up());
        }
    };
}

stubs! {
    _exit c"_exit" Departure::Exit;
    _Exit c"_Exit" Departure::Exit;
    quick_exit c"quick_exit" Departure::Exit;
    execl c"execl" |_| Departure::Exec;
    execle c"execle" |_| Departure::Exec;
    execlp c"execlp" |_| Departure::Exec;
    execv c"execv" |_| Departure::Exec;
    execve c"execve" |_| Departure::Exec;
    execvp c"execvp" |_| Departure::Exec;
    execvpe c"execvpe" |_| Departure::Exec;
    fexecve c"fexecve" |_| Departure::Exec;
}
