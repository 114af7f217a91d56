//! The running product: a run, the daemon, the control API, settings and metrics.

mod advice;
pub mod browser_server;
pub mod calibration;
pub mod control;
pub mod daemon;
pub mod demo_shop;
pub mod discovery;
pub mod doctor;
pub mod failure;
pub mod mcp_tools;
pub mod metrics;
pub mod notice;
pub mod run;
pub mod settings;
