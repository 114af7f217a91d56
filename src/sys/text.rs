//! Text files that people write: UTF-8, or what a byte order mark says. Nothing is guessed.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub fn read(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 with no mark can be valid UTF-8, with zeros in it.
    match text.find(|symbol| symbol == '\0' || (is_damaged && symbol == '\u{fffd}')) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            let cause = format!("line {line} is not UTF-8; save the file as UTF-8");
            Err(io::Error::new(io::ErrorKind::InvalidData, cause))
        }
    }
}

/// For a file of any size. Its parser must refuse the bytes that are not UTF-8.
pub fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    File::open(path).map(stream)
}

pub fn stream(bytes: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}
