//! An annotation's label in the profile, which is made once and then kept in its site.

use std::{slice, sync::atomic::Ordering};

use mpiscope_annotations::__profiler::{Site, SiteKind};
use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    recorder::{LabelId, Source, allocating},
};

/// `None` for a region, and for a function that only a newer mpiscope knows.
pub fn function_of(site: &Site) -> Option<MpiFunction> {
    match site.kind {
        SiteKind::Operation(id) => MpiFunction::from_id(id),
        _ => None,
    }
}

/// The label, once a call has given it one.
#[inline]
pub fn known(site: &Site) -> Option<LabelId> {
    let bits = site.label.load(Ordering::Relaxed);
    (bits != Site::NO_LABEL).then(|| LabelId::from_bits(bits))
}

#[inline]
pub fn of_site(site: &Site) -> LabelId {
    known(site).unwrap_or_else(|| intern(site))
}

#[cold]
fn intern(site: &Site) -> LabelId {
    let name = site.name.read();
    let label = || match (function_of(site), site.inner_item) {
        (Some(function), _) => Label::Function(function),
        (_, Some(item)) => {
            Label::Region { name: name.to_string(), origin: origin(&item().read(), &name).into() }
        }
        _ => Label::region(&*name),
    };
    let label = LabelId::intern(&label, source_of(site));
    site.label.store(label.to_bits(), Ordering::Relaxed);
    label
}

/// `name` is there if it was made at run time.
#[cfg(feature = "mpi")]
pub fn of_barrier(site: &Site, name: Option<&mpiscope_annotations::__profiler::Text>) -> LabelId {
    let intern =
        || LabelId::intern(&|| Label::PhaseBarrier(name.unwrap_or(&site.name).read().into()), None);
    if name.is_some() {
        return intern();
    }
    if site.barrier_label.load(Ordering::Relaxed) == Site::NO_LABEL {
        site.barrier_label.store(intern().to_bits(), Ordering::Relaxed);
    }
    LabelId::from_bits(site.barrier_label.load(Ordering::Relaxed))
}

/// The file's name is a copy, as the profile may outlive the library that holds the site.
pub fn source_of(site: &Site) -> Option<Source> {
    known_source(site).or_else(|| {
        let copy = allocating(|| {
            let mut copy = Vec::new();
            copy.try_reserve_exact(site.file.bytes().len()).ok()?;
            copy.extend(str::from_utf8(site.file.bytes()).ok()?.as_bytes());
            Some(copy.leak())
        })??;
        site.kept_file.store(copy.as_mut_ptr(), Ordering::Release);
        known_source(site)
    })
}

#[inline]
pub fn known_source(site: &Site) -> Option<Source> {
    let (start, length) = (site.kept_file.load(Ordering::Acquire), site.file.bytes().len());
    // SAFETY: `source_of` has checked and leaked that many bytes of UTF-8.
    let file = || unsafe { str::from_utf8_unchecked(slice::from_raw_parts(start, length)) };
    (!start.is_null()).then(|| Source { file: file(), line: site.line })
}

/// `app::Grid` from `app::Grid::solve::{{closure}}::__MPISCOPE_SITE::here`.
fn origin<'a>(item: &'a str, function: &str) -> &'a str {
    let before_site = item.rfind("::__MPISCOPE_SITE").map_or(item, |at| &item[..at]);
    let up_to_fn = before_site.trim_end_matches("::here").trim_end_matches("::{{closure}}");
    let holder = up_to_fn.strip_suffix(function).map(|holder| holder.trim_end_matches("r#"));
    holder.and_then(|holder| holder.strip_suffix("::")).unwrap_or(up_to_fn)
}
