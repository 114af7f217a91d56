//! Tests against heavy third-party programs. `make test-interop` installs those and runs these.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod app;
#[allow(dead_code, reason = "shared with the browser tests, which use the rest")]
#[path = "../e2e/browser/chromium.rs"]
mod chromium;
mod clients;
mod django;
mod drivers;
mod everything;
#[cfg(feature = "boringssl")]
mod fidelity;
mod filesystem;
mod firefox;
mod git;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod goose;
mod graphql;
mod grpc;
mod install;
mod judge;
mod jupyterlab;
mod mcp_tools;
mod protocols;
#[allow(dead_code, reason = "shared with the browser tests, which use the rest")]
#[path = "../e2e/browser/rig.rs"]
mod rig;
mod socket_io;
mod streamlit;
#[path = "../support/mod.rs"]
mod support;
