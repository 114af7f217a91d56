use tokio::signal::unix::{Signal, SignalKind, signal};

pub const INTERRUPTED: u8 = 130;

/// The signals that ask a command to end. From its making, they no longer end the process.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    /// The exit code that a shell gives for the next of them.
    pub async fn next(&mut self) -> u8 {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => 143,
            _ = hangup.recv() => 129,
        }
    }
}
