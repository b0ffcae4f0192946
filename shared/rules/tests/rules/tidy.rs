//! The crate's own promises: its modules stand in layers, and it is pure.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// A crate may join this list if it is no SDK, runtime or HTTP library.
const PURE_CRATES: &[&str] = &[
    "fastrand",
    "hex",
    "hmac",
    "jiff",
    "schemars",
    "serde",
    "serde_json",
    "sha2",
    "thiserror",
    "unicode-normalization",
];

/// Ways to read a clock, draw an unseeded number or reach outside.
const IMPURE: &[&str] = &[
    "SystemTime",
    "Instant",
    "::now(",
    "TimeZone::system",
    "Rng::new",
    "async fn",
    "fs::",
    "net::",
    "env::",
    "thread::",
    "process::",
];

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file without its comment lines.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| files_under(&entry.unwrap().path())).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path after `prefix`: `a` and `c` in `crate::{a::{b}, c}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for path in code.split(prefix).skip(1) {
        names.extend(words(path).next());
        let mut depth = 0;
        for (index, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                ',' if depth == 1 && !path[index + 1..].trim_start().starts_with('}') => {
                    names.extend(words(&path[index..]).next());
                }
                _ => {}
            }
            if depth <= 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn the_names_of_nested_imports_are_found() {
    let code = "use crate::{A, b::{C, d}, e::F,\n};\nfn g() { crate::h::i(j, k) }";
    assert_eq!(names_after("crate::", code), ["A", "b", "e", "h"]);
}

/// No order can hold a cycle, so this also rules out cycles within a layer.
#[test]
fn each_module_uses_only_those_listed_before_it() {
    let root = code(&in_crate("src/lib.rs"));
    let declarations =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let modules = Vec::from_iter(declarations.map(|name| name.trim_end_matches(';')));
    assert_eq!(modules[..2], ["values", "tx"]);

    // Any other name at the root is re-exported from `values` or from `tx`, or is a test's `seeded`.
    let values = code(&in_crate("src/values/mod.rs"));
    let position_of = |name: &str| {
        let is_from_tx = name != "seeded" && words(&values).all(|word| word != name);
        modules.iter().position(|module| *module == name).unwrap_or(usize::from(is_from_tx))
    };

    let src = in_crate("src");
    let mut violations = Vec::new();
    for file in files_under(&src).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let path = file.strip_prefix(&src).unwrap();
        let module = words(path.to_str().unwrap()).next().unwrap();
        let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
        let code = code(&file);
        let relative = names_after(&"super::".repeat(depth), &code);
        let relative = relative.into_iter().filter(|name| modules.contains(name));
        for name in names_after("crate::", &code).into_iter().chain(relative) {
            if position_of(name) > position_of(module) {
                violations.push(format!("{} uses {name}", path.display()));
            }
        }
    }
    assert_eq!(violations, [""; 0]);
}

#[test]
fn the_crate_depends_on_no_sdk_runtime_or_http() {
    let manifest = fs::read_to_string(in_crate("Cargo.toml")).unwrap();
    let (_, section) = manifest.split_once("\n[dependencies]\n").unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with('['));
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let name = line.split(['.', ' ']).next().unwrap();
        assert!(PURE_CRATES.contains(&name), "{name} is not known to be pure");
    }
}

#[test]
fn the_crate_reads_no_clock_and_does_no_io() {
    for file in files_under(&in_crate("src")) {
        let code = code(&file);
        for call in IMPURE {
            assert!(!code.contains(call), "{} has {call}", file.display());
        }
    }
}
