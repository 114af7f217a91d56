//! The lines of a chunked body, as Chromium reads them: a bare LF ends one, and spaces may follow a size.

use super::head;

const MAX_LINE_BYTES: usize = 16 << 10;

/// What a chunked body has next.
#[derive(Clone, Copy)]
pub enum Next {
    Size,
    Data(u64),
    EndOfData,
    Trailer,
    End,
}

pub struct Line {
    pub length: usize,
    /// The corrected line, if it needs correcting.
    pub mended: Option<Vec<u8>>,
    pub is_doubtful: bool,
    pub next: Next,
}

/// `None` until the line is whole.
pub fn line(bytes: &[u8], expected: Next) -> Result<Option<Line>, &'static str> {
    let Some(end) = memchr::memchr(b'\n', &bytes[..bytes.len().min(MAX_LINE_BYTES)]) else {
        return if bytes.len() < MAX_LINE_BYTES {
            Ok(None)
        } else {
            Err("a line between its chunks is too long")
        };
    };
    let text = bytes[..end].strip_suffix(b"\r").unwrap_or(&bytes[..end]);
    let (kept, next) = match expected {
        Next::Size => {
            let digits = text.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii_end();
            let size = head::number(digits, 16).ok_or("the size of a chunk is not a number")?;
            (Some(digits), if size == 0 { Next::Trailer } else { Next::Data(size) })
        }
        Next::EndOfData if text.is_empty() => (Some(text), Next::Size),
        Next::Trailer if text.is_empty() => (Some(text), Next::End),
        Next::Trailer => (Some(text).filter(|text| head::is_sound_field(text)), Next::Trailer),
        _ => return Err("a chunk is longer than it says"),
    };
    let is_sound = text.len() < end && kept == Some(text);
    let mended = (!is_sound).then(|| kept.map(|kept| [kept, b"\r\n"].concat()).unwrap_or_default());
    let only_had_extensions =
        text.len() < end && kept.is_some_and(|kept| text.get(kept.len()) == Some(&b';'));
    Ok(Some(Line { length: end + 1, mended, is_doubtful: !is_sound && !only_had_extensions, next }))
}
