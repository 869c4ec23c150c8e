//! Reads a crate's source to find which of its modules use items from which others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// The path of a module from the root of its crate.
pub(super) type Module = Vec<String>;

/// The names in one file. Its inline and test modules are left out.
#[derive(Default)]
struct Names {
    /// The path that each `use` declaration gives a name to.
    imports: BTreeMap<String, Vec<String>>,
    /// Every path outside a `use` declaration.
    paths: Vec<Vec<String>>,
    /// The paths that private `use` declarations import.
    private_imports: Vec<Vec<String>>,
    has_items: bool,
}

impl Names {
    fn add_use(&mut self, mut path: Vec<String>, tree: &UseTree, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_private);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree, is_private);
                }
                return;
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.private_imports.extend(is_private.then(|| path.clone()));
        self.imports.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path);
    }
}

impl Visit<'_> for Names {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(_) => {}
            Item::Use(item) => {
                let is_private = matches!(item.vis, syn::Visibility::Inherited);
                self.add_use(Vec::new(), &item.tree, is_private);
            }
            _ => {
                self.has_items = true;
                visit::visit_item(self, item);
            }
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Module, Names>);

impl Crate {
    fn read(source: &Path) -> Self {
        let mut modules = BTreeMap::new();
        for entry in walkdir::WalkDir::new(source) {
            let file = entry.unwrap().into_path();
            let stem = file.strip_prefix(source).unwrap().with_extension("");
            let mut module: Module =
                stem.iter().map(|part| part.to_str().unwrap().into()).collect();
            let is_excluded = |part: &String| ["main", "testing", "tests"].contains(&part.as_str());
            if file.extension().is_some_and(|end| end == "rs") && !module.iter().any(is_excluded) {
                module.pop_if(|last| last == "mod" || last == "lib");
                let mut names = Names::default();
                names.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
                modules.insert(module, names);
            }
        }
        Self(modules)
    }

    /// Returns the module that defines what `path` names in `start`, following re-exports.
    /// Returns `None` for a name from another crate.
    fn resolve(&self, start: &Module, path: &[String]) -> Option<Module> {
        let mut module = start.clone();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match (segment.as_str(), self.0[&module].imports.get(segment)) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                // A single name is a variable or a function, even if a module has the same name.
                _ if self.0.contains_key(&child) && path.len() > 1 => module = child,
                (_, Some(import)) if import.first() != Some(segment) => {
                    return self.resolve(&module, &[import, &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(module),
            }
        }
        Some(module)
    }
}

/// Returns each pair of modules in which the first uses an item that the second defines.
pub(super) fn dependencies(source: &Path) -> BTreeSet<(Module, Module)> {
    let all = Crate::read(source);
    let mut pairs = BTreeSet::new();
    for (module, names) in all.0.iter().filter(|(_, names)| names.has_items) {
        let paths = names.paths.iter().chain(&names.private_imports);
        let used = paths.filter_map(|path| all.resolve(module, path));
        let is_real = |other: &Module| other != module && all.0[other].has_items;
        pairs.extend(used.filter(is_real).map(|other| (module.clone(), other)));
    }
    pairs
}
