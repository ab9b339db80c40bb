//! Turns a sampled stack of addresses into one of functions and lines.

use std::sync::Arc;

use mpiscope_core::{
    measure::samples::{Frame, FrameRole, tidy_stack},
    profile::{Address, Place, SourceLine},
};

use super::{
    binary::{Binary, SourceFrame},
    library_frames::{is_main, is_start, is_task_start},
};

/// What one address stands for, outermost first: a function, and those that were inlined there.
pub(super) fn frames_at(binary: &Binary, frame: &Frame, address: &Address) -> Vec<Frame> {
    if binary.is_stub(address) {
        let place = Place { function: Some("(plt)".into()), ..Place::default() };
        return vec![Frame { role: FrameRole::Library, place, function_start: None }];
    }
    let mut found = binary.frames(address);
    // Code that the compiler has made up has no line, and its function's file would be unknown.
    if let Some(start) = frame.at_function_start().place.address
        && found.first().is_some_and(|inner| inner.place.source.is_none())
    {
        found.drain(..found.len() - 1);
        if found[0].place.source.is_none() && !binary.has_unread_lines {
            found[0].place.source = binary.frames(&start).pop().and_then(|it| it.place.source);
        }
    }
    let mut frames: Vec<Frame> = Vec::new();
    for SourceFrame { mut place, role, .. } in found.into_iter().rev() {
        let role = if frame.role == FrameRole::Library { frame.role } else { role };
        if role == FrameRole::Library {
            // Its address is kept for a moment, to tell whether it is MPI's.
            (place.address, place.source) = (Some(address.clone()), None);
        } else if !binary.has_unread_lines {
            place.address = None;
        }
        // What a library has had inlined is the time of the line that uses it.
        if role != FrameRole::Library || frames.is_empty() {
            let function_start =
                frame.function_start.filter(|_| binary.has_unread_lines && role == FrameRole::Code);
            frames.push(Frame { role, place, function_start });
        }
    }
    if frames.first().is_none_or(|outer| outer.place.function.is_none()) {
        return vec![match frame.role {
            FrameRole::Library => {
                let function = Some(format!("({})", address.module.file_name()).into());
                Frame {
                    role: frame.role,
                    place: Place { function, ..frame.place.clone() },
                    function_start: None,
                }
            }
            _ => frame.at_function_start(),
        }];
    }
    frames
}

/// The line of a closure that has no more of a name than that, as line tables alone give it.
pub(super) fn bare_closure(frame: &Frame) -> Option<&SourceLine> {
    let is_bare =
        frame.role == FrameRole::Code && frame.place.function.as_ref()?.starts_with("{closure");
    frame.place.source.as_ref().filter(|_| is_bare)
}

/// Gives the function that a line lies in.
pub(super) type FunctionAround<'a> = &'a mut dyn FnMut(&SourceLine) -> Option<Arc<str>>;

/// Brings a stack of such frames, outermost first, into its final form.
pub(super) fn finish_stack(
    frames: &mut Vec<Frame>,
    is_in_mpi: bool,
    function_around: FunctionAround,
) {
    // Without lines, only the start of Rust's runtime tells the `main` that it has made from the user's.
    let start =
        frames.iter().rposition(|frame| is_start(&frame.place) || is_task_start(&frame.place));
    let main = frames.iter().position(|frame| is_main(&frame.place));
    frames.drain(..start.map(|at| at + 1).or(main).unwrap_or(0));
    tidy_stack(frames, is_in_mpi);
    for at in 0..frames.len() {
        let name = match bare_closure(&frames[at]) {
            Some(source) => writer_of(source, &frames[..at]).or_else(|| function_around(source)),
            None => frames[at].place.function.as_deref().map(without_closure),
        };
        let Frame { role, place, .. } = &mut frames[at];
        place.function = name.or(place.function.take());
        place.address.take_if(|_| *role == FrameRole::Library && place.function.is_some());
    }
    // A function and its closure are one frame, at the closure's line.
    frames.dedup_by(|inner, outer| {
        let is_same = inner.place.function.is_some()
            && (inner.role, &inner.place.function) == (outer.role, &outer.place.function);
        if is_same {
            std::mem::swap(inner, outer);
        }
        is_same
    });
}

/// A closure is written close to the call that it is passed to.
fn writer_of(closure: &SourceLine, callers: &[Frame]) -> Option<Arc<str>> {
    const NEAR_LINES: u32 = 30;
    let distance = |frame: &&Frame| {
        frame
            .place
            .source
            .as_ref()
            .filter(|it| it.file == closure.file)
            .map_or(u32::MAX, |it| it.line.abs_diff(closure.line))
    };
    callers
        .iter()
        .min_by_key(distance)
        .filter(|frame| distance(frame) <= NEAR_LINES)?
        .place
        .function
        .clone()
}

fn without_closure(mut name: &str) -> Arc<str> {
    while let Some((outer, last)) = name.rsplit_once("::")
        && (last == "{{closure}}" || last.starts_with("{closure#") && last.ends_with('}'))
    {
        name = outer;
    }
    name.into()
}
