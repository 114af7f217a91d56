//! The log, on stderr.

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::service::{discovery::variable, failure::Failure};

pub fn start() -> Result<(), Failure> {
    let level = variable("WRITEGATE_LOG").map_or(Ok(Level::WARN), |name| name.parse());
    let level =
        level.map_err(|_| Failure::usage("WRITEGATE_LOG: the levels are error, warn, info and debug"))?;
    // A library's line can quote a client's message, secrets and all.
    let own = tracing_subscriber::registry().with(Targets::new().with_target("writegate", level));
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    match variable("WRITEGATE_LOG_FORMAT").as_deref() {
        None | Some("text") => own.with(lines.without_time()).init(),
        Some("json") => own.with(lines.json().flatten_event(true)).init(),
        Some(_) => return Err(Failure::usage("WRITEGATE_LOG_FORMAT: the formats are text and json")),
    }
    Ok(())
}
