//! The process's labels and call paths, numbered so that threads can look them up quickly.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use super::budget::{Limit, Purpose, TABLE_ENTRY_BYTES, allocating, noted};
use crate::{function::MpiFunction, label::Label, limits, lock::locked, memory};

/// Where a region's annotation or span is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub file: &'static str,
    pub line: u32,
}

/// A label's number in this process. An MPI function's is its ID. A name that is written in two
/// places has two numbers, whose paths a profile adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(u32);

impl LabelId {
    pub const OVERFLOW: Self = Self(1 << 16);

    #[inline]
    pub const fn of(function: MpiFunction) -> Self {
        Self(function.id() as u32)
    }

    pub(crate) const fn is_function(self) -> bool {
        self.0 < Self::OVERFLOW.0
    }

    /// Takes a lock: callers keep the result.
    pub fn intern(label: &dyn Fn() -> Label, source: Option<Source>) -> Self {
        // Making the label allocates its name, and our caller may copy that.
        let has_room = || noted(memory::has_room(4 * limits::NAME_BYTES).then_some(()));
        allocating(|| has_room().and_then(|()| catalogue().intern(label(), source)))
            .flatten()
            .unwrap_or(Self::OVERFLOW)
    }

    /// For keeping in an atomic. Never `u32::MAX`.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

/// A call path, shared by all threads.
#[derive(Debug)]
pub struct CallPath {
    /// A parent's is lower than its children's.
    pub(crate) id: u32,
    pub(crate) label_id: LabelId,
    depth: usize,
    pub parent: Option<&'static CallPath>,
    pub label: &'static Label,
    pub(crate) source: Option<Source>,
    /// Whether this step or one above it is an MPI operation.
    pub within_mpi: bool,
}

/// Makes the keys that tables find a path's children under.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChildKeys(u64);

impl ChildKeys {
    #[inline]
    pub fn of(self, label: LabelId) -> u64 {
        self.0 + u64::from(label.0)
    }
}

impl CallPath {
    pub(crate) fn is_outermost(&self) -> bool {
        self.depth == 1
    }

    /// A key's upper half is the parent. Its lowest bits pick a place in a cache: labels are
    /// numbered consecutively, so siblings never share one until they fill all.
    pub(crate) fn child_keys(&self) -> ChildKeys {
        ChildKeys(u64::from(self.id) << 32 | u64::from(self.id.wrapping_mul(167) as u16))
    }
}

static OVERFLOW: WrittenLabel = (Label::Overflow, None);

pub(crate) static ROOT: CallPath = CallPath {
    id: 0,
    label_id: LabelId::OVERFLOW,
    depth: 0,
    parent: None,
    label: &OVERFLOW.0,
    source: None,
    within_mpi: false,
};

/// Where a call with this label belongs. That is `parent` itself inside an overflow entry, and `None`
/// if there is no memory for it.
pub(crate) fn child(parent: &'static CallPath, label: LabelId) -> Option<&'static CallPath> {
    catalogue().child(parent, label)
}

/// [`child`], if some thread has been there.
pub(crate) fn known_child(parent: &'static CallPath, label: LabelId) -> Option<&'static CallPath> {
    catalogue().paths.get(&parent.child_keys().of(label)).copied()
}

/// By ID, the root first.
pub(crate) fn all() -> Vec<&'static CallPath> {
    let catalogue = catalogue();
    let mut all = vec![&ROOT; catalogue.paths.len() + 1];
    catalogue.paths.values().for_each(|path| all[path.id as usize] = path);
    all
}

pub(crate) fn purpose(label: &Label) -> Purpose {
    if matches!(label, Label::Region { .. }) { Purpose::Region } else { Purpose::Totals }
}

type WrittenLabel = (Label, Option<Source>);

#[derive(Default)]
struct Catalogue {
    ids: FxHashMap<&'static WrittenLabel, LabelId>,
    labels: FxHashMap<LabelId, &'static WrittenLabel>,
    paths: FxHashMap<u64, &'static CallPath>,
}

fn catalogue() -> MutexGuard<'static, Catalogue> {
    static CATALOGUE: LazyLock<Mutex<Catalogue>> = LazyLock::new(Mutex::default);
    locked(&CATALOGUE)
}

impl Catalogue {
    fn intern(&mut self, label: Label, source: Option<Source>) -> Option<LabelId> {
        if let Some(function) = label.function() {
            return Some(LabelId::of(function));
        }
        let written = (label, source);
        if let Some(&id) = self.ids.get(&written) {
            return Some(id);
        }
        let limit = match &written.0 {
            Label::Region { name, .. } | Label::PhaseBarrier(name)
                if name.len() > limits::NAME_BYTES =>
            {
                Some(Limit::Name)
            }
            _ => (self.ids.len() >= limits::PATHS).then_some(Limit::Paths),
        };
        if let Some(limit) = limit {
            limit.note_reached();
            return None;
        }
        let id = LabelId(LabelId::OVERFLOW.0 + 1 + self.ids.len() as u32);
        noted(self.ids.try_reserve(1).ok())?;
        let written = self.keep_label(id, written)?;
        self.ids.insert(written, id);
        Some(id)
    }

    fn keep_label(&mut self, id: LabelId, label: WrittenLabel) -> Option<&'static WrittenLabel> {
        const USUAL_NAME_BYTES: usize = 64;
        purpose(&label.0).grant(2 * TABLE_ENTRY_BYTES + USUAL_NAME_BYTES).then_some(())?;
        noted(self.labels.try_reserve(1).ok())?;
        let label = purpose(&label.0).leak(label)?;
        self.labels.insert(id, label);
        Some(label)
    }

    fn label(&mut self, id: LabelId) -> Option<&'static WrittenLabel> {
        match (self.labels.get(&id), u16::try_from(id.0).ok().and_then(MpiFunction::from_id)) {
            (Some(label), _) => Some(label),
            (None, Some(function)) => self.keep_label(id, (Label::Function(function), None)),
            (None, None) => Some(&OVERFLOW),
        }
    }

    fn child(&mut self, parent: &'static CallPath, label_id: LabelId) -> Option<&'static CallPath> {
        if let Some(path) = self.paths.get(&parent.child_keys().of(label_id)) {
            return Some(path);
        }
        let (label, source) = self.label(label_id)?;
        // MPI calls are exempt, so that their totals stay right. They can't nest, which bounds them.
        if !label.is_mpi() || parent.within_mpi {
            if parent.depth > 0 && parent.label_id == LabelId::OVERFLOW {
                return Some(parent);
            }
            let limit = match parent.depth >= limits::DEPTH {
                true => Some(Limit::Depth),
                false => (self.paths.len() >= limits::PATHS).then_some(Limit::Paths),
            };
            if let Some(limit) = limit.filter(|_| label_id != LabelId::OVERFLOW) {
                limit.note_reached();
                return self.child(parent, LabelId::OVERFLOW);
            }
        }
        noted(self.paths.try_reserve(1).ok())?;
        let path = purpose(label).leak(CallPath {
            id: self.paths.len() as u32 + 1,
            label_id,
            depth: parent.depth + 1,
            parent: Some(parent),
            label,
            source: *source,
            within_mpi: parent.within_mpi || label.is_mpi(),
        })?;
        self.paths.insert(parent.child_keys().of(label_id), path);
        Some(path)
    }
}
