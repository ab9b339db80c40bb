//! Unwinds the copy of a stack that a sample holds, on any thread and at any later time.
//!
//! A frame may be larger than the copy, as with Fortran's automatic arrays. Its return address is then
//! read from the thread's stack as that is now. This is believed only if it follows a call of that very
//! function, and leads on to the thread's start. Otherwise the callers stand in that the function
//! last had at that depth of the stack.

use mpiscope_core::{
    measure::{
        samples::{Frame, FrameRole, StackTree},
        sites::StackWord,
    },
    profile::Place,
};
use rustc_hash::FxHashMap;

use super::{
    elsewhere,
    registers::Registers,
    rules::{Rules, StackMemory},
};
use crate::sys::{
    addresses,
    modules::{self, LoadedModule},
    thread::is_unfiltered_guest,
};

/// At this many, all are forgotten.
const MOST_INSTRUCTIONS: usize = 3000;

/// What is known of an address in some module's code.
#[derive(Clone)]
pub struct Instruction {
    pub address: usize,
    pub frame: Frame,
    pub is_in_mpi_library: bool,
    /// Whether a thread comes here straight from the kernel.
    pub follows_system_call: bool,
    /// Whether it would jump on to another function. lld gives its stubs no rules.
    is_stub: bool,
    rules: Option<Rules>,
}

impl Instruction {
    pub fn function_start(&self) -> Option<usize> {
        self.rules.map(|rules| rules.function_start)
    }

    /// `modules` are those that have been met, with the loader's count of unloads at that time.
    fn look_up(address: usize, modules: &mut (Vec<LoadedModule>, u64)) -> Option<Self> {
        const SYSTEM_CALL: &[u8] =
            if cfg!(target_arch = "aarch64") { &[1, 0, 0, 0xd4] } else { &[0x0f, 5] };
        // Another thread may unload the module at any time.
        let (rules, follows_system_call, is_stub) =
            modules::while_all_stay_loaded(&mut |unloads| {
                if unloads != modules.1 {
                    *modules = (Vec::new(), unloads);
                }
                if !modules.0.iter().any(|it| it.holds(address)) {
                    modules.0.push(LoadedModule::holding(address)?);
                }
                let module = modules.0.iter().find(|it| it.has_code_at(address))?;
                // SAFETY: it stays loaded.
                let bytes = |range| unsafe { module.bytes(range) };
                let follows_system_call =
                    bytes(address - SYSTEM_CALL.len()..address) == Some(SYSTEM_CALL);
                let is_stub =
                    bytes(address..usize::MAX).and_then(elsewhere::jump_in_stub).is_some();
                Some((Rules::at(module, address), follows_system_call, is_stub))
            })?;
        let place = addresses::locate(address)?;
        let (module, into_function) =
            (place.module.clone(), |rules: Rules| address - rules.function_start);
        let function_start = rules.map(|rules| place.offset - into_function(rules) as u64);
        let frame = Frame { role: FrameRole::Code, place: Place::at(place), function_start };
        let frame = match (module.is_profiler(), module.is_library()) {
            (true, _) => Frame::of(FrameRole::Profiler),
            // A library's lines tell little.
            (_, true) => Frame { role: FrameRole::Library, ..frame.at_function_start() },
            _ => frame,
        };
        let is_in_mpi_library = module.is_mpi() && !module.is_profiler();
        Some(Self { address, frame, is_in_mpi_library, follows_system_call, is_stub, rules })
    }
}

struct Words<'a>(&'a dyn Fn(usize) -> Option<usize>);

impl StackMemory for Words<'_> {
    fn read(&mut self, address: usize) -> Option<StackWord> {
        Some(StackWord { address, value: self.0(address)? })
    }
}

#[derive(Default)]
pub struct Unwinder {
    /// `None` for an address in no module's code.
    known: FxHashMap<usize, Option<Instruction>>,
    /// The loader's count, when those were looked up.
    unloads: u64,
    modules: (Vec<LoadedModule>, u64),
    /// By a function's start and its stack pointer.
    last_callers: FxHashMap<[usize; 2], Vec<Instruction>>,
    /// Whether memory may be read through the kernel, once that has been asked for this batch.
    may_read_elsewhere: Option<bool>,
}

impl Unwinder {
    /// To be called before a batch of samples, as another module may have taken an unloaded one's place.
    pub fn refresh(&mut self) {
        let unloads = modules::unloads();
        if unloads != std::mem::replace(&mut self.unloads, unloads) {
            addresses::note_unloading();
            self.known.clear();
            self.last_callers.clear();
        }
        if self.known.len() >= MOST_INSTRUCTIONS {
            self.known.clear();
        }
        self.may_read_elsewhere = None;
    }

    /// Gives the frames, innermost first, and whether they reach the thread's start, which is left out.
    /// An instruction that recurs is given only once. `read` gives the words that were copied.
    pub fn unwind(
        &mut self,
        mut registers: Registers,
        read: &dyn Fn(usize) -> Option<usize>,
    ) -> (Vec<Instruction>, bool) {
        let mut frames = Vec::new();
        // Each step moves up the copy, so this ends.
        if self.walk(&mut registers, read, usize::MAX, &mut frames) {
            return (frames, true);
        }
        let callers = self.callers_beyond_copy(registers);
        callers.into_iter().flatten().for_each(|caller| add_once(&mut frames, caller));
        (frames, callers.is_some())
    }

    /// As [`Self::unwind`], for the live stack of a thread that is blocked. Its frame pointer is not known,
    /// so where a frame needs that, it is the first value that leads to a call of that very function.
    pub fn unwind_blocked(&mut self, mut registers: Registers) -> (Vec<Instruction>, bool) {
        const SEARCHED_BYTES: usize = 2 << 10;
        let mut frames = Vec::new();
        if !self.may_read_elsewhere() {
            return (frames, false);
        }
        let read = &elsewhere::word_at;
        if self.walk(&mut registers, read, StackTree::DEEPEST, &mut frames) {
            return (frames, true);
        }
        let caller = (0..SEARCHED_BYTES).step_by(16).find_map(|offset| {
            let value =
                registers.stack_pointer.checked_next_multiple_of(16)?.checked_add(offset)?;
            let frame_pointer = StackWord { address: 0, value };
            self.checked_caller(Registers { frame_pointer, ..registers })
        });
        let is_whole = caller.is_some_and(|mut caller| {
            self.walk(&mut caller, read, StackTree::DEEPEST, &mut frames)
        });
        (frames, is_whole)
    }

    fn may_read_elsewhere(&mut self) -> bool {
        *self.may_read_elsewhere.get_or_insert_with(is_unfiltered_guest)
    }

    fn rules_at(&self, frame: Registers) -> Option<Rules> {
        self.known.get(&frame.instruction)?.as_ref()?.rules
    }

    /// From the stack as it is now, if that leads to a call of the frame's function.
    fn checked_caller(&self, frame: Registers) -> Option<Registers> {
        let rules = self.rules_at(frame)?;
        rules.caller(&frame, &mut Words(&elsewhere::word_at)).filter(|caller| {
            elsewhere::callee_before(caller.instruction.wrapping_add(1))
                == Some(rules.function_start)
        })
    }

    /// Says whether it has reached the thread's start. If not, `registers` are those of the last frame.
    fn walk(
        &mut self,
        registers: &mut Registers,
        read: &dyn Fn(usize) -> Option<usize>,
        most_steps: usize,
        frames: &mut Vec<Instruction>,
    ) -> bool {
        for _ in 0..most_steps {
            let address = registers.instruction;
            let known = self
                .known
                .entry(address)
                .or_insert_with(|| Instruction::look_up(address, &mut self.modules));
            let Some(instruction) = known else { break };
            if instruction.rules.is_some_and(|rules| rules.is_outermost()) {
                return true;
            }
            add_once(frames, instruction);
            // A caller's address is the last byte of its call, which may only look like a stub.
            let is_in_stub = instruction.is_stub && registers.spare.is_some();
            let rules = instruction.rules.or(is_in_stub.then_some(Rules::WITHOUT_FRAME));
            match rules.and_then(|rules| rules.caller(registers, &mut Words(read))) {
                Some(caller) => *registers = caller,
                None => break,
            }
        }
        false
    }

    fn callers_beyond_copy(&mut self, last: Registers) -> Option<&Vec<Instruction>> {
        const MOST_STEPS: usize = 64;
        const MOST_KEPT: usize = 256;
        let key = [self.rules_at(last)?.function_start, last.stack_pointer];
        let mut callers = Vec::new();
        let is_whole = self.may_read_elsewhere()
            && self.checked_caller(last).is_some_and(|mut caller| {
                self.walk(&mut caller, &elsewhere::word_at, MOST_STEPS, &mut callers)
            });
        let last_callers = &mut self.last_callers;
        if is_whole {
            if last_callers.len() == MOST_KEPT {
                last_callers.clear();
            }
            last_callers.insert(key, callers);
        }
        last_callers.get(&key)
    }
}

fn add_once(frames: &mut Vec<Instruction>, instruction: &Instruction) {
    if frames.iter().all(|inner| inner.address != instruction.address) {
        frames.push(instruction.clone());
    }
}
