//! "Add a protocol" in `docs/architecture.md` quotes this folder's code, and must not drift from it.

/// The lines of each block of Rust in that section.
fn quoted_blocks() -> Vec<Vec<&'static str>> {
    let (_, rest) = include_str!("../../docs/architecture.md").split_once("\n## Add a protocol").unwrap();
    let section = rest.split("\n## ").next().unwrap();
    let blocks = section.split("```rust").skip(1);
    blocks.map(|block| block.lines().skip(1).take_while(|line| *line != "```").collect()).collect()
}

#[test]
fn the_guide_quotes_a_whole_protocol_file() {
    assert_eq!(quoted_blocks()[0], Vec::from_iter(include_str!("twirp.rs").lines()));
}

#[test]
fn the_guide_quotes_every_line_that_registers_it() {
    let registering = include_str!("mod.rs").lines().filter(|line| line.contains("twirp"));
    assert_eq!(quoted_blocks()[1], Vec::from_iter(registering));
}
