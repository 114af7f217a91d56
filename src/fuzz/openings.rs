//! How a client opens a connection is read from any bytes, and further bytes never change it.

use crate::{
    proxy::shape::Preface,
    sys::net::tls::{Hello, site},
};

/// The input is a client's first bytes. It also stands for a downloaded certificate.
pub fn openings(bytes: &[u8]) {
    let longer = [bytes, b"\x16\x03\x01\x00\x01\x00"].concat();
    if let Some(preface) = Preface::read(bytes) {
        assert_eq!(Preface::read(&longer), Some(preface));
    }
    site::Issuers::default().learn(bytes);
    let Ok(hello) = Hello::read(bytes) else { return };
    assert_eq!(Hello::read(&longer), Ok(hello.clone()));
    let (Some(hello), mut padded) = (hello, bytes.to_vec()) else { return };
    assert!(hello.protocols().all(|name| name.len() < 256));

    // In a hello of one record, padding takes the place of one extension, and the others stay.
    let length = usize::from(u16::from_be_bytes([bytes[3], bytes[4]]));
    let is_one_record = bytes
        .get(5..9)
        .is_some_and(|head| u32::from_be_bytes([0, head[1], head[2], head[3]]) as usize + 4 == length);
    if is_one_record && site::pad_over(&mut padded[5..5 + length]).is_some() {
        let padded = Hello::read(&padded).ok().flatten().expect("it is still a hello");
        let others = |hello: Hello| {
            Vec::from_iter(hello.extensions.into_iter().filter(|(id, _)| ![21, 0xff01].contains(id)))
        };
        assert_eq!(others(padded), others(hello));
    }
}
