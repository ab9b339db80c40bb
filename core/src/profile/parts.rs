//! What measurements add to a profile, to its rows of ranks and to its paths.
//!
//! The profile must carry and merge these without knowing them. So each holder keeps a few values
//! by their type, as tracing keeps a span's extensions. A part that is absent equals its default.

use std::{
    any::{Any, TypeId},
    fmt,
};

/// Its default must change nothing when it is merged in.
pub trait Part: Any + Clone + Default + PartialEq + Send + Sync {
    /// Adds that of other ranks. In a row of ranks, `self` is that of the lower ones.
    fn merge(&mut self, other: Self);

    /// Adds more of the same rank, from another thread or from a path that is folded into this one.
    fn absorb(&mut self, other: Self) {
        self.merge(other);
    }

    /// Called once a rank's part has absorbed all that it will.
    fn tidy(&mut self) {}

    /// Whether a path needs a row for this part's sake, even if it has had no call.
    fn needs_path(&self) -> bool {
        false
    }
}

/// [`Part`], for a value whose type is not known.
trait AnyPart: Any + Send + Sync {
    fn boxed_clone(&self) -> Box<dyn AnyPart>;
    fn equals_that_in(&self, parts: &Parts) -> bool;
    fn add_to(self: Box<Self>, parts: &mut Parts, is_same_rank: bool);
    fn tidy(&mut self);
    fn needs_path(&self) -> bool;
}

impl<T: Part> AnyPart for T {
    fn boxed_clone(&self) -> Box<dyn AnyPart> {
        Box::new(self.clone())
    }

    fn equals_that_in(&self, parts: &Parts) -> bool {
        self == parts.get().unwrap_or(&T::default())
    }

    fn add_to(self: Box<Self>, parts: &mut Parts, is_same_rank: bool) {
        match is_same_rank {
            true => parts.entry::<T>().absorb(*self),
            false => parts.entry::<T>().merge(*self),
        }
    }

    fn tidy(&mut self) {
        Part::tidy(self);
    }

    fn needs_path(&self) -> bool {
        Part::needs_path(self)
    }
}

/// At most one of each type. The measurements give them names, as methods of their own.
#[derive(Default)]
pub struct Parts(Vec<Box<dyn AnyPart>>);

impl Parts {
    pub(crate) fn get<T: Part>(&self) -> Option<&T> {
        <dyn Any>::downcast_ref(&*self.0[self.position(TypeId::of::<T>())?])
    }

    pub(crate) fn get_mut<T: Part>(&mut self) -> Option<&mut T> {
        let at = self.position(TypeId::of::<T>())?;
        <dyn Any>::downcast_mut(&mut *self.0[at])
    }

    #[inline(never)]
    fn position(&self, of: TypeId) -> Option<usize> {
        self.0.iter().position(|part| <dyn Any>::type_id(&**part) == of)
    }

    /// The entries of a part that is a list.
    pub(crate) fn list<T>(&self) -> &[T]
    where
        Vec<T>: Part,
    {
        self.get::<Vec<T>>().map_or(&[], |list| list)
    }

    /// Adds the default if there is none.
    pub(crate) fn entry<T: Part>(&mut self) -> &mut T {
        let at = self.position(TypeId::of::<T>()).unwrap_or_else(|| self.push(Box::<T>::default()));
        <dyn Any>::downcast_mut(&mut *self.0[at]).expect("it has been found by its type")
    }

    /// A large profile has very many holders, so none keeps room to spare.
    #[inline(never)]
    fn push(&mut self, part: Box<dyn AnyPart>) -> usize {
        self.0.reserve_exact(1);
        self.0.push(part);
        self.0.len() - 1
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|part| part.add_to(self, false));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|part| part.add_to(self, true));
    }

    pub(super) fn tidy(&mut self) {
        self.0.iter_mut().for_each(|part| part.tidy());
    }

    pub(super) fn need_path(&self) -> bool {
        self.0.iter().any(|part| part.needs_path())
    }
}

impl Clone for Parts {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|part| part.boxed_clone()).collect())
    }
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().all(|part| part.equals_that_in(other))
            && other.0.iter().all(|part| part.equals_that_in(self))
    }
}

/// Showing the parts themselves would have every program compile that for all of them.
impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} parts", self.0.len())
    }
}
