//! Turns a profile's stacks of addresses into stacks of the user's places.
//!
//! A call's stack starts in rsmpi or the standard library, and one address may stand for several inlined
//! functions. So each address is expanded into its frames, and only the user's first few are kept.

use std::sync::Arc;

use mpiscope_core::profile::{Address, CodeRow, Module, Place, Profile, Stack};
use rustc_hash::FxHashMap;

use super::{
    binary::{Binary, SourceFrame, Storage},
    library_frames::{is_main, is_start},
};
use crate::code::CodeKind;

/// Stacks that have an address without a name. One may be listed many times.
pub type Wanted = Vec<(CodeKind, Stack)>;

/// What has been looked up so far. Only [`Self::look_up`] reads files.
#[derive(Default)]
pub struct Names(FxHashMap<(CodeKind, Stack), Stack>);

/// Names what this machine has the files for, and leaves the rest as it is.
pub fn name_code(profile: &mut Profile) {
    let mut names = Names::default();
    names.look_up(names.missing_from(profile));
    names.apply(profile);
}

impl Names {
    pub fn missing_from(&self, profile: &Profile) -> Wanted {
        let mut wanted = Wanted::default();
        for (code, kind) in
            profile.path_parts().flat_map(|code| CodeKind::ALL.map(|kind| (code, kind)))
        {
            let stacks = kind.rows(code).iter().flat_map(|row| {
                [&row.stack].into_iter().chain(row.previous.iter().map(|call| &call.stack))
            });
            let unnamed =
                stacks.filter(|stack| stack.0.iter().any(|place| place.unnamed().is_some()));
            wanted.extend(
                unnamed.map(|stack| (kind, stack.clone())).filter(|key| !self.0.contains_key(key)),
            );
        }
        wanted
    }

    pub fn look_up(&mut self, wanted: Wanted) {
        let storage = &Storage::default();
        let mut reader =
            SymbolReader { storage, binaries: FxHashMap::default(), frames: FxHashMap::default() };
        for key in wanted {
            self.0.entry(key).or_insert_with_key(|(kind, stack)| match kind {
                CodeKind::Site => reader.call_site(stack),
                CodeKind::Sample => reader.sampled_place(stack),
            });
        }
    }

    pub fn apply(&self, profile: &mut Profile) {
        for kind in CodeKind::ALL {
            kind.change_rows(profile, &mut |rows| {
                let rename = |stack: &mut Stack| {
                    self.0.get(&(kind, stack.clone())).map(|named| *stack = named.clone())
                };
                for row in rows.iter_mut() {
                    rename(&mut row.stack);
                    row.previous.as_mut().map(|call| rename(&mut call.stack));
                }
                CodeRow::tidy(rows);
            });
        }
    }
}

struct SymbolReader<'a> {
    storage: &'a Storage,
    binaries: FxHashMap<Arc<Module>, Option<Binary<'a>>>,
    frames: FxHashMap<Address, Vec<SourceFrame>>,
}

impl SymbolReader<'_> {
    /// With inlined functions spelt out, innermost first. Never empty.
    fn expanded(&mut self, place: &Place) -> Vec<SourceFrame> {
        let found = place.unnamed().map(|address| {
            self.frames.entry(address.clone()).or_insert_with(|| {
                let open = || Binary::open(&address.module, self.storage);
                let binary = self.binaries.entry(address.module.clone()).or_insert_with(open);
                binary.as_ref().map(|binary| binary.frames(address)).unwrap_or_default()
            })
        });
        let as_it_is = || vec![SourceFrame { place: place.clone(), is_library: false }];
        found.filter(|frames| !frames.is_empty()).map_or_else(as_it_is, |frames| frames.clone())
    }

    fn call_site(&mut self, stack: &Stack) -> Stack {
        let mut users: Vec<Place> = Vec::new();
        // Lazily, as the frames that start a program are the costliest to look up.
        for SourceFrame { place, is_library } in stack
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

    /// The user's line that the instruction was compiled for, or else the library's function.
    fn sampled_place(&mut self, stack: &Stack) -> Stack {
        let frames = stack.0.first().map(|place| self.expanded(place)).unwrap_or_default();

        let users = frames.iter().find(|frame| !frame.is_library);
        let mut chosen = users.or(frames.last()).map(|frame| frame.place.clone());
        if let Some(place) = chosen.as_mut().filter(|place| place.function.is_some()) {
            place.address = None;
        }
        Stack(chosen.into_iter().collect())
    }
}
