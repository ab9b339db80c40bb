//! What the ranks tell each other in `MPI_Init`.
//!
//! Programs of one job may carry different versions of mpiscope. So every version keeps to the same
//! two steps: rank 0 broadcasts bytes, and then all ranks take the greatest of three numbers, of which
//! the first is not 0 if any rank can't go along.

use std::{
    env,
    fs::{self, File},
    io::ErrorKind,
    thread,
    time::Duration,
};

use mpiscope_core::format;
use serde::{Deserialize, Serialize};

use crate::{
    ffi::{channel::PrivateChannel, error::MpiError},
    state::settings::Settings,
    sys::{launcher, say, thread::Alarm},
};

/// Rank 0's bytes start with this, a version and a line break.
const GREETING: &str = "mpiscope ";

/// What rank 0 decides for all.
#[derive(Serialize, Deserialize)]
pub struct Proposal {
    pub settings: Settings,
    pub run_id: String,
    pub started_unix_ms: u64,
}

pub struct Agreement {
    pub proposal: Proposal,
    /// Whether any rank was built without the wrappers.
    pub is_any_unwrapped: bool,
    /// Whether any rank has asked for a profile.
    pub is_wanted: bool,
}

fn version() -> String {
    format!("{} (format {})", env!("CARGO_PKG_VERSION"), format::VERSION)
}

/// A program without mpiscope never answers, and not every launcher shows that there is one. One rank on each host says so, and all go on waiting.
pub fn complain_if_slow() -> Alarm {
    const PATIENCE: Duration = Duration::from_secs(10);
    Alarm::after(PATIENCE, || {
        let marker = env::temp_dir().join(format!(".mpiscope-{}-agreement", launcher::run_id()));
        if !File::create_new(&marker).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            say(format_args!(
                "MPI_Init has waited {} s for the other ranks' mpiscope. If some programs of this job don't \
                 carry it, the job will hang: add it to them, or set MPISCOPE=local for those that do",
                PATIENCE.as_secs()
            ));
            // The others on this host have rung by then.
            thread::sleep(Duration::from_secs(3));
            let _ = fs::remove_file(marker);
        }
    })
}

/// Collective. It also lines up the ranks' wall times. With `None`, one rank has said why not.
pub fn agree(
    channel: &PrivateChannel,
    own: &Proposal,
    is_wanted: bool,
) -> Result<Option<Agreement>, MpiError> {
    let mut bytes = format!("{GREETING}{}\n", version()).into_bytes();
    bytes.extend(postcard::to_stdvec(own).unwrap_or_default());
    let bytes = channel.broadcast(bytes)?;
    let proposal = read(&bytes);

    // The lowest rank that objects has the greatest number.
    let objection = if proposal.is_ok() { 0 } else { u64::MAX - channel.rank as u64 };
    let own = [objection, (!cfg!(intercepts)).into(), is_wanted.into()];
    let [strongest, any_unwrapped, any_wants] = channel.all_max(own, &mut |_| {})?;
    match proposal {
        Ok(proposal) if strongest == 0 => {
            let (is_any_unwrapped, is_wanted) = (any_unwrapped != 0, any_wants != 0);
            return Ok(Some(Agreement { proposal, is_any_unwrapped, is_wanted }));
        }
        Err(theirs) if strongest == objection => say(format_args!(
            "profiling is off, as the ranks carry different versions of mpiscope: rank 0 has \
             {theirs}, and rank {} has {}; build all programs of the job with one",
            channel.rank,
            version()
        )),
        _ => {}
    }
    Ok(None)
}

/// The error is rank 0's version, in words.
fn read(bytes: &[u8]) -> Result<Proposal, String> {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let first_line = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let theirs = first_line.strip_prefix(GREETING).unwrap_or("an unknown one");
    if theirs != version() {
        return Err(theirs.into());
    }
    postcard::from_bytes(parts.next().unwrap_or_default())
        .map_err(|_| format!("another build of {theirs}"))
}
