//! Keys and identifiers that can't be guessed.

/// From the system, since AWS-LC aborts the process if a thread asks it while another exits.
pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// A name such as `w_3f9a61c07b2e44d1`.
pub fn id(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(bytes::<8>()))
}

/// Like [`id`], but later ones sort later, so that a large index of them grows only at its end.
pub fn ordered_id(prefix: &str) -> String {
    let seconds = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{prefix}_{seconds:08x}{}", hex::encode(bytes::<7>()))
}
