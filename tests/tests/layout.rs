//! Imports run one way: in no folder of any crate do the modules form a circle.
//!
//! An import counts for the two modules that are siblings where its paths part. A folder's own
//! `mod.rs` is one of the siblings, so a child takes nothing from a parent that re-exports it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn read_modules(folder: &Path, module: &Module, found: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = [module, &[name.to_owned()][..]].concat();
        if path.is_dir() {
            read_modules(&path, &child, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let own = if matches!(name, "mod" | "lib") { module.clone() } else { child };
            found.insert(own, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Collects every path in a file, from the root of its crate.
struct PathCollector {
    module: Module,
    paths: Vec<Module>,
}

impl PathCollector {
    fn note(&mut self, steps: &[String]) {
        let mut path = self.module.clone();
        for step in steps {
            match step.as_str() {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                _ => path.push(step.clone()),
            }
        }
        self.paths.push(path);
    }

    fn note_tree(&mut self, start: &[String], tree: &UseTree) {
        let with = |step: &syn::Ident| [start, &[step.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.note_tree(&with(&path.ident), &path.tree),
            UseTree::Name(name) => self.note(&with(&name.ident)),
            UseTree::Rename(rename) => self.note(&with(&rename.ident)),
            UseTree::Glob(_) => self.note(start),
            UseTree::Group(group) => group.items.iter().for_each(|it| self.note_tree(start, it)),
        }
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.note(&path.segments.iter().map(|step| step.ident.to_string()).collect::<Vec<_>>());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn imports_among(modules: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in modules {
        let mut collector = PathCollector { module: module.clone(), paths: Vec::new() };
        collector.visit_file(&syn::parse_file(source).unwrap());
        for mut target in collector.paths {
            while !modules.contains_key(&target) && target.pop().is_some() {}
            let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
            let [from, to] = [module, &target].map(|it| it[..it.len().min(shared + 1)].to_vec());
            // A folder's `mod.rs` is named apart from the folder as a whole.
            let name = |it: Module| {
                if it.len() == shared { [it, vec!["mod".into()]].concat() } else { it }
            };
            if from != to {
                imports.entry(name(from)).or_default().insert(name(to));
            }
        }
    }
    imports
}

fn imports_of(package: &str) -> Imports {
    let mut modules = BTreeMap::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(package).join("src");
    read_modules(&source, &Module::new(), &mut modules);
    imports_among(&modules)
}

/// What is left once modules that import nothing, or that nothing imports, are taken away in turn.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, targets| {
            targets.iter().any(|target| before.contains_key(target))
                && before.values().any(|others| others.contains(module))
        });
        if imports == before {
            return imports.keys().map(|module| module.join("::")).collect();
        }
    }
}

#[test]
fn no_crate_has_an_import_circle() {
    for package in
        ["core", "analysis", "compare", "macros", "annotations", "mpi-layer", "preload", "cli"]
    {
        let imports = imports_of(package);
        assert!(!imports.is_empty(), "{package}");
        assert_eq!(in_circles(imports), [""; 0], "in {package}");
    }
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let order = [
        "sys",
        "state",
        "ffi",
        "trace",
        "spans",
        "wrappers",
        "sampling",
        "gather",
        "checkpoint",
        "lifecycle",
        "api",
        "mod",
    ];
    let place = |module: &Module| order.iter().position(|&layer| layer == module[0]).unwrap();
    for (module, targets) in imports_of("mpi-layer") {
        for target in targets {
            assert!(place(&target) <= place(&module), "{module:?} imports {target:?}");
        }
    }
}

#[test]
fn the_recorder_and_the_profile_name_no_measurement() {
    let imports = imports_of("core");
    let imports = |from: &str, to: &str| imports[&vec![from.to_owned()]].contains(&vec![to.into()]);
    assert!(imports("measure", "recorder") && imports("recorder", "profile"));
    for folder in ["recorder", "profile"] {
        for later in ["measure", "run", "format"] {
            assert!(!imports(folder, later), "{folder} imports {later}");
        }
    }
}

#[test]
fn a_circle_through_folders_is_found() {
    let files = [
        ("", "pub use a::x::X;"),
        ("a", ""),
        ("a/x", "use crate::b::{self, Y};"),
        ("a/z", "use super::x::X;"),
        ("b", "fn f() { super::a::z::g() }"),
    ];
    let module = |path: &str| path.split_terminator('/').map(String::from).collect();
    let modules = files.map(|(path, source)| (module(path), source.into())).into();
    assert_eq!(in_circles(imports_among(&modules)), ["a", "b"]);
}
