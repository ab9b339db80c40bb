//! Turns a profile's stacks of addresses into stacks of the user's places.
//!
//! A call's stack starts in rsmpi or the standard library, and one address may stand for several inlined
//! functions. So each address is expanded into its frames, and only the user's first few are kept.

use std::sync::Arc;

use mpiscope_core::{
    measure::samples::{Frame, FrameRole, StackTree},
    profile::{Address, CodeRow, Module, Place, Profile, SourceLine, Stack},
};
use rustc_hash::FxHashMap;

use super::{
    binary::{Binary, SourceFrame, Storage},
    library_frames::{is_main, is_start},
    sampled_frames::{FunctionAround, bare_closure, finish_stack, frames_at},
};
use crate::code::{LINES_LEFT_TO_THE_COMMAND, change_sites};

/// Whether debug data is read whatever its size. All of it may come to be resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugDataLimit {
    ForARank,
    None,
}

/// What has an address without a name. One may be listed many times.
#[derive(Default)]
pub struct Wanted {
    sites: Vec<Stack>,
    frames: Vec<Frame>,
    /// The stacks that those are in, whose callers may name a closure.
    trees: Vec<StackTree>,
    /// Whether an address that has a function but no line is looked up again.
    wants_lines: bool,
}

impl Wanted {
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty() && self.frames.is_empty()
    }
}

/// What has been looked up so far. Only [`Self::look_up`] reads files.
#[derive(Default)]
pub struct Names {
    sites: FxHashMap<Stack, Stack>,
    /// Empty if the frame's file is not here.
    frames: FxHashMap<Frame, Vec<Frame>>,
    /// The function around each line that has a closure without a name.
    closures: FxHashMap<SourceLine, Option<Arc<str>>>,
    has_unread_lines: bool,
    has_read_lines: bool,
}

/// Names what this machine has the files for, and leaves the rest as it is.
pub fn name_code(profile: &mut Profile) {
    let mut names = Names::default();
    names.look_up(names.missing_from(profile), DebugDataLimit::None);
    names.apply(profile);
}

/// The address of a place that may yet be named.
fn to_name(place: &Place, wants_lines: bool) -> Option<&Address> {
    if wants_lines { place.address.as_ref() } else { place.unnamed() }
}

impl Names {
    pub fn missing_from(&self, profile: &Profile) -> Wanted {
        let wants_lines = profile.notes.warnings.contains_key(LINES_LEFT_TO_THE_COMMAND);
        let mut wanted = Wanted { wants_lines, ..Wanted::default() };
        let is_unnamed = |place: &Place| to_name(place, wants_lines).is_some();
        for path in profile.path_parts() {
            let stacks = path.sites().iter().flat_map(|row| {
                [&row.stack].into_iter().chain(row.previous.iter().map(|call| &call.stack))
            });
            let unnamed = stacks
                .filter(|stack| stack.0.iter().any(is_unnamed) && !self.sites.contains_key(stack));
            wanted.sites.extend(unnamed.cloned());
            let (mut trees, before) = (Vec::from(path.all_stacks()), wanted.frames.len());
            while let Some(tree) = trees.pop() {
                trees.extend(tree.callees.iter().map(|(_, callee)| callee));
                let frames = tree.callees.iter().map(|(frame, _)| frame);
                wanted.frames.extend(
                    frames
                        .filter(|it| is_unnamed(&it.place) && !self.frames.contains_key(it))
                        .cloned(),
                );
            }
            if wanted.frames.len() > before {
                wanted.trees.extend(path.all_stacks().map(StackTree::clone));
            }
        }
        wanted
    }

    pub fn look_up(
        &mut self,
        Wanted { sites, frames, trees, wants_lines }: Wanted,
        limit: DebugDataLimit,
    ) {
        let storage = &Storage::default();
        storage.debug_bytes_left.set((limit == DebugDataLimit::ForARank).then_some(128 << 20));
        let mut reader = SymbolReader {
            storage,
            binaries: FxHashMap::default(),
            frames: FxHashMap::default(),
            wants_lines,
        };
        for stack in sites {
            self.sites.entry(stack).or_insert_with_key(|stack| reader.call_site(stack));
        }
        let mut modules_of_closures = FxHashMap::default();
        for frame in frames {
            self.frames.entry(frame).or_insert_with_key(|frame| {
                let Some(address) = &frame.place.address else { return Vec::new() };
                let Some(binary) = reader.binary(&address.module) else { return Vec::new() };
                let found = frames_at(binary, frame, address);
                modules_of_closures.extend(
                    found
                        .iter()
                        .filter_map(bare_closure)
                        .map(|line| (line.clone(), address.module.clone())),
                );
                found
            });
        }
        // The search takes long, so it is only for the closures that no caller names.
        for tree in trees.iter().filter(|_| !modules_of_closures.is_empty()) {
            named(&self.frames, tree, false, &mut |line| {
                let search =
                    || reader.binary(modules_of_closures.get(line)?)?.function_around(line);
                self.closures.entry(line.clone()).or_insert_with(search).clone()
            });
        }
        self.has_unread_lines |= reader.binaries.values().flatten().any(|it| it.has_unread_lines);
        self.has_read_lines |= wants_lines && reader.binaries.values().all(Option::is_some);
    }

    pub fn apply(&self, profile: &mut Profile) {
        change_sites(profile, &mut |rows| {
            let rename =
                |stack: &mut Stack| self.sites.get(stack).map(|named| *stack = named.clone());
            for row in rows.iter_mut() {
                rename(&mut row.stack);
                row.previous.as_mut().map(|call| rename(&mut call.stack));
            }
            CodeRow::tidy(rows);
        });
        if self.frames.values().any(|found| !found.is_empty()) {
            profile.change_stacks(&mut |tree, is_in_mpi| {
                *tree = named(&self.frames, tree, is_in_mpi, &mut |line| {
                    self.closures.get(line)?.clone()
                })
            });
        }
        if self.has_unread_lines {
            profile.warn(LINES_LEFT_TO_THE_COMMAND.into());
        } else if self.has_read_lines {
            profile.notes.warnings.remove(LINES_LEFT_TO_THE_COMMAND);
        }
    }
}

fn named(
    names: &FxHashMap<Frame, Vec<Frame>>,
    tree: &StackTree,
    is_in_mpi: bool,
    function_around: FunctionAround,
) -> StackTree {
    let mut named = StackTree::default();
    tree.each_stack(&mut |frames, bins| {
        let mut stack = Vec::new();
        for &frame in frames {
            let found = names.get(frame).filter(|found| !found.is_empty());
            stack.extend_from_slice(found.map_or(std::slice::from_ref(frame), |found| found));
        }
        finish_stack(&mut stack, is_in_mpi, function_around);
        named.add(stack, bins.clone());
    });
    named
}

/// Names stacks one by one, for a trace. It keeps the program's files open.
pub struct Namer<'a> {
    reader: SymbolReader<'a>,
    frames: FxHashMap<Frame, Vec<Frame>>,
}

impl Namer<'_> {
    pub fn with<T>(work: impl FnOnce(&mut Namer) -> T) -> T {
        let (storage, (binaries, frames)) = (&Storage::default(), Default::default());
        let reader = SymbolReader { storage, binaries, frames, wants_lines: false };
        work(&mut Namer { reader, frames: FxHashMap::default() })
    }

    pub fn call_site(&mut self, stack: &Stack) -> Stack {
        self.reader.call_site(stack)
    }

    /// Both are outermost first.
    pub fn sampled(&mut self, frames: &[&Frame]) -> Vec<Frame> {
        let mut stack = Vec::new();
        for &frame in frames {
            stack.extend_from_slice(self.frames.entry(frame.clone()).or_insert_with(|| {
                let address = frame.place.address.as_ref();
                let found = address
                    .and_then(|it| Some(frames_at(self.reader.binary(&it.module)?, frame, it)));
                found.unwrap_or_else(|| vec![frame.clone()])
            }));
        }
        finish_stack(&mut stack, false, &mut |_| None);
        stack
    }
}

struct SymbolReader<'a> {
    storage: &'a Storage,
    binaries: FxHashMap<Arc<Module>, Option<Binary<'a>>>,
    frames: FxHashMap<Address, Vec<SourceFrame>>,
    wants_lines: bool,
}

impl<'a> SymbolReader<'a> {
    fn binary(&mut self, module: &Arc<Module>) -> Option<&Binary<'a>> {
        self.binaries
            .entry(module.clone())
            .or_insert_with(|| Binary::open(module, self.storage))
            .as_ref()
    }

    /// With inlined functions spelt out, innermost first. Never empty.
    fn expanded(&mut self, place: &Place) -> Vec<SourceFrame> {
        if let Some(address) = to_name(place, self.wants_lines) {
            if !self.frames.contains_key(address) {
                let frames = self.binary(&address.module).map(|binary| binary.frames(address));
                self.frames.insert(address.clone(), frames.unwrap_or_default());
            }
            if !self.frames[address].is_empty() {
                return self.frames[address].clone();
            }
        }
        vec![SourceFrame { place: place.clone(), is_library: false, role: FrameRole::Code }]
    }

    fn call_site(&mut self, stack: &Stack) -> Stack {
        let mut users: Vec<Place> = Vec::new();
        // Lazily, as the frames that start a program are the costliest to look up.
        for SourceFrame { place, is_library, .. } in stack
            .0
            .iter()
            .flat_map(|place| self.expanded(place))
            .take_while(|frame| !is_start(&frame.place))
        {
            let is_outermost = is_main(&place)
                && place.source.as_ref().is_none_or(|source| !source.file.ends_with(".rs"));
            users.extend(Some(place).filter(|_| !is_library));
            // An address without a name may yet prove to be a library's.
            let named = users.iter().filter(|place| place.unnamed().is_none()).count();
            if is_outermost || named == Stack::SHOWN || users.len() == Stack::DEEPEST {
                break;
            }
        }
        if users.is_empty() {
            users.extend(stack.0.first().and_then(|place| Some(self.expanded(place).pop()?.place)));
        }
        Stack(users.into())
    }
}
