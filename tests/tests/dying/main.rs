//! Real jobs that crash, hang or are killed, and what can be read from their folders afterwards.

mod bad_output;
mod checkpoints;
mod early_ends;
mod hangs;
mod signals;
mod support;
mod watching;
