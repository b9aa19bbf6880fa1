//! Whether a layer's records count at all, whatever has changed: where they were made, and when.

use std::{
    env,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::Cause;
use crate::{digest, map::layer::Head, project::Project};

const PLATFORM: &str = "platform";
/// The parts of the environment that come with the machine, and are taken on trust with its platform.
const MACHINE: &[&str] = &[PLATFORM, "time zone", "locale"];
/// A record dated further ahead than this would otherwise outlive `max_age`.
const CLOCK_SKEW: Duration = Duration::from_secs(24 * 60 * 60);

/// Records count only in the environment that made them, unless the reader trusts their platform.
pub fn mismatch(project: &Project, head: &Head) -> Option<Cause> {
    let (then, now) = (&head.environment, project.environment());
    let platform = then.get(PLATFORM).filter(|&platform| now.get(PLATFORM) != Some(platform));
    let trusted = platform.is_some_and(|&platform| is_trusted(project, platform));
    let mut parts = now.keys().chain(then.keys()).filter(|part| !(trusted && MACHINE.contains(&part.as_str())));
    let part = parts.find(|&part| then.get(part) != now.get(part))?;
    Some(format!("the environment changed: {part}").into())
}

fn is_trusted(project: &Project, platform: u64) -> bool {
    let own = env::var("TIA_TRUST_PLATFORMS").unwrap_or_default();
    let mut names = project.config.trust_platforms.iter().map(String::as_str).chain(own.split([',', ' ']));
    names.any(|name| !name.is_empty() && digest::short(name.as_bytes()) == platform)
}

/// Why the layer's passes no longer count. Its failures still do.
pub fn expiry(project: &Project, head: &Head) -> Option<Cause> {
    let (limit, then) = (project.config.max_age?, Duration::from_millis(head.time));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (now.saturating_sub(then) > limit || then > now + CLOCK_SKEW).then(|| "its pass is older than max_age".into())
}
