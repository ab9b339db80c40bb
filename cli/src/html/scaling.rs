//! The page of a scaling study.

use std::io::{self, Write};

use super::layout::{PageLayout, assets};
use crate::scaling::Study;

pub fn write(study: &Study, out: &mut dyn Write) -> io::Result<()> {
    PageLayout { body: assets!("scale.html"), script: assets!("scale.js") }.write(study, out)
}
