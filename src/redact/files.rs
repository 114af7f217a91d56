//! Guesses what is a file's name. Only known extensions count, since `chat.delete` is an endpoint.

pub(super) const FILE: &str = "{file}";

#[rustfmt::skip]
const DOCUMENTS: &[&str] = &[
    "txt", "md", "rst", "tex", "rtf", "pdf", "epub", "doc", "docx", "odt", "xls", "xlsx", "ods", "ppt", "pptx",
    "odp", "csv", "tsv", "parquet", "ipynb", "ics", "vcf", "eml", "png", "jpg", "jpeg", "gif", "webp", "avif",
    "heic", "svg", "bmp", "tif", "tiff", "ico", "psd", "mp3", "wav", "ogg", "flac", "m4a", "mp4", "mov", "webm",
    "mkv", "avi", "zip", "tar", "gz", "tgz", "bz2", "xz", "7z", "rar", "bin", "iso", "exe", "dmg", "apk", "jar",
    "whl", "deb", "rpm", "toml", "ini", "cpp", "java", "tsx", "jsx", "css",
];
/// These extensions also end endpoints (`/cart/add.js`, `/orders.json`), so in a path they count
/// only after a segment in `TREES`.
#[rustfmt::skip]
const SOURCES: &[&str] = &[
    "json", "xml", "html", "htm", "js", "ts", "yaml", "yml", "py", "rb", "pl", "sh", "r", "c", "h", "cs", "go",
    "rs", "sql", "log", "conf", "cfg", "lock",
];
/// Segments after which the rest of a URL's path is a file path.
const TREES: &[&str] = &["contents", "dav", "webdav", "blob", "raw", "_edit", "_new", "_delete", "_upload"];

/// `/bucket/a.pdf` gives `/bucket/{file}`. After a segment in `TREES`, the folders are replaced too.
pub(super) fn in_path(path: &str) -> String {
    let mut segments = Vec::new();
    let mut tree = None;
    for segment in path.split('/') {
        if ends_in(segment, DOCUMENTS) || tree.is_some() && ends_in(segment, SOURCES) {
            segments.truncate(tree.take().unwrap_or(segments.len()));
            segments.push(FILE);
        } else {
            segments.push(segment);
            tree = tree.or(TREES.contains(&segment).then_some(segments.len()));
        }
    }
    segments.join("/")
}

/// `editor:a.txt` gives `editor:{file}`.
pub(super) fn in_key(key: &str) -> Option<String> {
    let kind = key.find(':').map_or("", |at| &key[..=at]);
    (ends_in(key, DOCUMENTS) || ends_in(key, SOURCES)).then(|| format!("{kind}{FILE}"))
}

fn ends_in(name: &str, extensions: &[&str]) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, end)| extensions.iter().any(|known| end.eq_ignore_ascii_case(known)))
}
