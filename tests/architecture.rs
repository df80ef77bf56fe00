//! Imports follow the one direction that `docs/architecture.md` lays down.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

const ARCHITECTURE: &str = include_str!("../docs/architecture.md");

/// Each module in the table, with the number of its row.
fn rows() -> BTreeMap<&'static str, usize> {
    let lines = ARCHITECTURE.lines().skip_while(|line| !line.starts_with("| Folder in `src/`"));
    let mut rows = BTreeMap::new();
    for (row, line) in lines.take_while(|line| line.starts_with('|')).skip(2).enumerate() {
        let modules = line.split('|').nth(1).unwrap().split(',');
        rows.extend(modules.map(|module| (module.trim().trim_matches('`'), row)));
    }
    rows
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The code of a file or a folder, without its comment lines.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).iter().map(|entry| code_of(entry)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The modules that code names as `crate::a` or `crate::{a::b, c::{d, e}}`.
fn imports(code: &str) -> BTreeSet<String> {
    let first_name = |path: &str| {
        path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut modules = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let Some(list) = path.strip_prefix('{') else {
            modules.insert(first_name(path));
            continue;
        };
        modules.insert(first_name(list));
        let mut depth = 0;
        for (at, mark) in list.char_indices() {
            match mark {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => _ = modules.insert(first_name(&list[at + 1..])),
                _ => {}
            }
        }
    }
    // What follows a list's last comma.
    modules.remove("");
    modules
}

/// Each folder in `src/`, with the others that it imports.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let mut dependencies = BTreeMap::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for folder in entries(&source).into_iter().filter(|entry| entry.is_dir()) {
        let module = folder.file_name().unwrap().to_str().unwrap().to_owned();
        let mut imported = imports(&code_of(&folder));
        imported.remove(&module);
        dependencies.insert(module, imported);
    }
    dependencies
}

#[test]
fn imports_are_found_in_paths_and_in_nested_lists() {
    let code = "use crate::{\n a::{x, y},\n b, c::z,\n};\nfn f(g: crate::d::G, h: H) {}";
    assert_eq!(Vec::from_iter(imports(code)), ["a", "b", "c", "d"]);
}

#[test]
fn the_table_lists_every_module() {
    assert_eq!(Vec::from_iter(rows().into_keys()), Vec::from_iter(dependencies().into_keys()));
}

#[test]
fn no_module_imports_a_later_row_or_one_that_imports_it() {
    let (rows, dependencies) = (rows(), dependencies());
    for (module, imported) in &dependencies {
        for other in imported {
            let is_above = rows[other.as_str()] <= rows[module.as_str()];
            assert!(is_above, "`{module}` imports `{other}`, which stands below it");
            assert!(
                !dependencies[other].contains(module),
                "`{module}` and `{other}` import each other"
            );
        }
    }
}
