//! Content codings, undone within a limit.

use std::io::Read;

/// What could be decoded of a body.
#[derive(Default)]
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// Whether that is all of it: the stream was sound, had nothing after it, and fitted the limit.
    pub is_whole: bool,
}

/// Undoes one `Content-Encoding`. `None` for one that is not known, and for a list of them.
pub fn decode(coding: &str, encoded: &[u8], limit: usize) -> Option<Decoded> {
    let (mut rest, mut bytes) = (encoded, Vec::new());
    let mut read = |decoder: &mut dyn Read| decoder.take(limit as u64 + 1).read_to_end(&mut bytes).is_ok();
    // Origins differ on a second gzip member or zstd frame, so only the first is read.
    let is_sound = match coding.trim().to_ascii_lowercase().as_str() {
        "identity" => read(&mut rest),
        "gzip" | "x-gzip" => read(&mut flate2::bufread::GzDecoder::new(&mut rest)),
        "deflate" => read(&mut flate2::bufread::ZlibDecoder::new(&mut rest)),
        // The mark of a window of up to 1 GiB, which RFC 7932 does not have.
        "br" if encoded.first().is_some_and(|byte| byte & 0x7F == 0x11) => false,
        "br" => read(&mut brotli_decompressor::Decompressor::new(&mut rest, 1)),
        "zstd" => {
            let mut decoder = zstd::stream::read::Decoder::with_buffer(&mut rest).ok()?.single_frame();
            // The window that RFC 9659 allows on the web.
            decoder.window_log_max(23).is_ok() && read(&mut decoder)
        }
        _ => return None,
    };
    let is_whole = is_sound && rest.is_empty() && bytes.len() <= limit;
    bytes.truncate(limit);
    Some(Decoded { bytes, is_whole })
}

#[cfg(test)]
pub(crate) mod tests {
    use flate2::{Compression, read};

    use super::*;

    const TEXT: &[u8] = b"amount=12&note=again and again and again";

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    pub fn gzip(bytes: &[u8]) -> Vec<u8> {
        all(read::GzEncoder::new(bytes, Compression::fast()))
    }

    fn samples() -> [(&'static str, Vec<u8>); 4] {
        // One stored meta-block, then an empty last one.
        let header = ((TEXT.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
        [
            (" GZip", gzip(TEXT)),
            ("deflate", all(read::ZlibEncoder::new(TEXT, Compression::fast()))),
            ("br", [&header[..3], TEXT, &[3]].concat()),
            ("zstd", zstd::encode_all(TEXT, 1).unwrap()),
        ]
    }

    #[test]
    fn each_coding_is_undone_up_to_the_limit() {
        for (coding, encoded) in samples() {
            for (limit, is_whole) in [(TEXT.len(), true), (TEXT.len() - 1, false), (0, false)] {
                let decoded = decode(coding, &encoded, limit).unwrap();
                assert_eq!((&decoded.bytes[..], decoded.is_whole), (&TEXT[..limit], is_whole), "{coding}");
            }
        }
    }

    #[test]
    fn a_stream_that_is_short_or_goes_on_is_not_whole() {
        for (coding, encoded) in samples() {
            let short = (0..encoded.len()).map(|length| encoded[..length].to_vec());
            for bad in short.chain([encoded.repeat(2), [&encoded[..], b"x"].concat()]) {
                assert!(!decode(coding, &bad, 1000).unwrap().is_whole, "{coding}: {bad:?}");
            }
        }
    }

    #[test]
    fn unknown_and_stacked_codings_are_not_read() {
        for coding in ["compress", "gzip, gzip", ""] {
            assert!(decode(coding, &gzip(TEXT), 1000).is_none(), "{coding}");
        }
    }
}
