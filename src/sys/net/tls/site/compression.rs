//! Compressed certificates (RFC 8879), which a hello may offer to read.

use std::io::{self, Write};

use rama_boring::{
    error::ErrorStack,
    ssl::{CertificateCompressionAlgorithm as Algorithm, CertificateCompressor, SslContextBuilder},
};

const ZLIB: u16 = 1;
const BROTLI: u16 = 2;
const ZSTD: u16 = 3;

pub fn algorithm(id: u16) -> Option<Algorithm> {
    match id {
        ZLIB => Some(Algorithm::ZLIB),
        BROTLI => Some(Algorithm::BROTLI),
        ZSTD => Some(Algorithm::ZSTD),
        _ => None,
    }
}

pub fn register(context: &mut SslContextBuilder) -> Result<(), ErrorStack> {
    context.add_certificate_compression_algorithm(Decompressor::<ZLIB>)?;
    context.add_certificate_compression_algorithm(Decompressor::<BROTLI>)?;
    context.add_certificate_compression_algorithm(Decompressor::<ZSTD>)
}

struct Decompressor<const ID: u16>;

impl<const ID: u16> CertificateCompressor for Decompressor<ID> {
    const ALGORITHM: Algorithm = [Algorithm::ZLIB, Algorithm::BROTLI, Algorithm::ZSTD][ID as usize - 1];
    const CAN_COMPRESS: bool = false;
    const CAN_DECOMPRESS: bool = true;

    /// `output` takes no more than the length that the site has declared, which BoringSSL bounds.
    fn decompress<W: Write>(&self, input: &[u8], output: &mut W) -> io::Result<()> {
        match ID {
            ZLIB => io::copy(&mut flate2::bufread::ZlibDecoder::new(input), output).map(drop),
            BROTLI => io::copy(&mut brotli_decompressor::Decompressor::new(input, 4096), output).map(drop),
            _ => zstd::stream::copy_decode(input, output),
        }
    }
}
