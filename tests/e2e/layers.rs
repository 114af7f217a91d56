//! The source keeps to the layers that `docs/architecture.md` lists.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The first name of each path that starts with `crate::`, in a `use` with braces too.
fn imported(source: &str) -> Vec<String> {
    let first_name = |text: &str| {
        text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap().to_owned()
    };
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let mut depth = 0;
        for (at, symbol) in rest.char_indices() {
            depth += i32::from(symbol == '{') - i32::from(symbol == '}');
            match (depth, symbol) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[at + 1..])),
                _ => {}
            }
        }
        names.push(first_name(rest));
    }
    names
}

#[test]
fn each_folder_imports_only_from_those_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rows = include_str!("../../docs/architecture.md").lines().filter_map(|line| line.strip_prefix("| `"));
    let layers: Vec<_> = rows.filter_map(|row| Some(row.split_once("/` |")?.0)).collect();
    let folders =
        fs::read_dir(&src).unwrap().map(|entry| entry.unwrap()).filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), layers.len(), "the document lists {layers:?}");
    for (at, layer) in layers.iter().enumerate() {
        for file in sources(&src.join(layer)) {
            for name in imported(&fs::read_to_string(&file).unwrap()) {
                assert!(!layers[at + 1..].contains(&&*name), "{} imports from {name}", file.display());
            }
        }
    }
}

#[test]
fn only_sys_calls_a_system_by_its_own_interface() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let marks = [" nix::", "libc::", "windows_sys::", "os::unix", "os::windows", "os::fd", "signal::unix"];
    let (inside, outside): (Vec<_>, Vec<_>) = sources(&src)
        .into_iter()
        .filter(|file| {
            fs::read_to_string(file).is_ok_and(|text| marks.iter().any(|mark| text.contains(mark)))
        })
        .partition(|file| file.starts_with(src.join("sys")));
    assert!(!inside.is_empty());
    assert_eq!(outside, [] as [PathBuf; 0]);
}
