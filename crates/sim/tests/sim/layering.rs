//! The store and the core stay light, the machine stays pure, and no modules import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use syn::UseTree;
use syn::visit::Visit;

/// A family is a crate and those named after it, such as `sqlx` and `sqlx-core`.
const HEAVY_FAMILIES: [&str; 12] = [
    "axum",
    "clap",
    "curl",
    "h2",
    "http",
    "hyper",
    "mcp",
    "opentelemetry",
    "reqwest",
    "rmcp",
    "sqlx",
    "ureq",
];

/// The names of the crates under `package` along these `edges`, with all its features on.
fn crates_under(package: &str, edges: &str) -> BTreeSet<String> {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--all-features", "--prefix=none"])
        .args(["--edges", edges, "--package", package])
        .output()
        .unwrap();
    assert!(
        tree.status.success(),
        "{}",
        String::from_utf8_lossy(&tree.stderr)
    );
    let tree = String::from_utf8(tree.stdout).unwrap();
    let names = tree
        .lines()
        .skip(1)
        .filter_map(|line| line.split(' ').next());
    names.map(str::to_owned).collect()
}

fn heavy_families_under(package: &str) -> BTreeSet<&'static str> {
    let crates = crates_under(package, "normal,build,dev");
    let is_used = |family: &&str| {
        crates
            .iter()
            .any(|name| name.split(['-', '_']).next() == Some(family))
    };
    HEAVY_FAMILIES.into_iter().filter(is_used).collect()
}

#[test]
fn the_core_needs_no_http_sqlx_mcp_opentelemetry_or_clap() {
    assert_eq!(heavy_families_under("stepgate-core"), BTreeSet::new());
    // The same search does find them where they are.
    assert!(heavy_families_under("stepgate-openai").contains("hyper"));
}

#[test]
fn the_store_needs_at_most_sixty_crates_and_postgresql_needs_no_core() {
    let crates = crates_under("stepgate-store", "normal,build");
    assert!(crates.len() <= 60, "{} crates: {crates:?}", crates.len());
    assert!(!crates_under("stepgate-postgres", "normal,build").contains("stepgate-core"));
}

/// A module's path within its crate, such as `["machine", "run"]`.
type Module = Vec<String>;

/// Each module of the crate whose sources are in `src`, with the paths that it names, from the crate's root
/// if they are its own. Its unit tests are left out.
fn modules_in(src: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(src) {
        let file = file.unwrap().into_path();
        if file.extension().is_some_and(|ending| ending == "rs") {
            let inside = file.strip_prefix(src).unwrap().with_extension("");
            let mut module: Module = inside
                .iter()
                .map(|part| part.display().to_string())
                .collect();
            module.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
            let mut paths = Paths::default();
            paths.visit_file(&syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap());
            let named = paths
                .0
                .into_iter()
                .map(|path| from_root(&module, path))
                .collect();
            modules.insert(module, named);
        }
    }
    modules
}

fn from_root(module: &Module, path: Module) -> Module {
    let up = path.iter().take_while(|part| *part == "super").count();
    match &*path[0] {
        "super" => [&["crate".into()], &module[..module.len() - up], &path[up..]].concat(),
        _ => path,
    }
}

#[derive(Default)]
struct Paths(Vec<Module>);

impl Paths {
    fn add_tree(&mut self, mut path: Module, tree: &UseTree) {
        match tree {
            UseTree::Path(part) => {
                self.add_tree([path, vec![part.ident.to_string()]].concat(), &part.tree)
            }
            UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|it| self.add_tree(path.clone(), it)),
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.0.push(path);
            }
            UseTree::Glob(_) => self.0.push(path),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(
            path.segments
                .iter()
                .map(|part| part.ident.to_string())
                .collect(),
        );
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.0
            .extend(signature.asyncness.map(|_| vec!["async".to_owned()]));
        syn::visit::visit_signature(self, signature);
    }
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

#[test]
fn the_machine_knows_no_runtime_store_clock_or_io() {
    let modules = modules_in(&checkout().join("crates/core/src"));
    // What the root re-exports of the runtime is the runtime too.
    let exported = modules[&Module::new()]
        .iter()
        .filter(|path| path[0] == "runtime");
    let mut forbidden =
        Vec::from_iter(exported.map(|path| format!("crate::{}", path.last().unwrap())));
    forbidden.extend(
        "crate::runtime crate::store crate::model Store SqliteStore Clock SystemClock async tokio \
         futures_util tracing std::fs std::io std::net std::process std::thread std::env Instant \
         SystemTime Timestamp::now RunId::random"
            .split(' ')
            .map(str::to_owned),
    );
    let uses_in = |layer: &str| -> Vec<String> {
        let modules = modules
            .iter()
            .filter(|(module, _)| module.first().is_some_and(|it| it == layer));
        let paths =
            modules.flat_map(|(module, paths)| paths.iter().map(move |path| (module, path)));
        paths
            .map(|(module, path)| (module.join("/"), format!("::{}::", path.join("::"))))
            .filter(|(_, path)| {
                forbidden
                    .iter()
                    .any(|name| path.contains(&format!("::{name}::")))
            })
            .map(|(module, path)| format!("{module} names {path}"))
            .collect()
    };

    assert_eq!(uses_in("machine"), [""; 0]);
    // The same search does find them where they are.
    assert!(uses_in("runtime").len() > 100);
}

/// The modules that import themselves by way of others. A module and its own parts may use each other.
fn in_circles(modules: &BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    let imports_of = |module: &Module| {
        let own = modules[module].iter().filter(|path| path[0] == "crate");
        let mut imports = Vec::from_iter(own.filter_map(|path| {
            let mut prefixes = (1..=path.len()).rev().map(|end| &path[1..end]);
            prefixes.find_map(|prefix| Some(modules.get_key_value(prefix)?.0))
        }));
        imports.retain(|other| !other.starts_with(module) && !module.starts_with(other));
        imports
    };
    let is_in_circle = |module: &&Module| {
        let (mut next, mut reached) = (imports_of(module), BTreeSet::new());
        while let Some(other) = next.pop() {
            if reached.insert(other) {
                next.extend(imports_of(other));
            }
        }
        reached.contains(module)
    };
    modules
        .keys()
        .filter(is_in_circle)
        .map(|module| module.join("/"))
        .collect()
}

/// The `src` folder of each crate.
fn sources() -> Vec<PathBuf> {
    let folders = walkdir::WalkDir::new(checkout()).max_depth(3).into_iter();
    let folders = folders.filter_entry(|folder| folder.file_name() != "target");
    let mut sources = Vec::from_iter(folders.flatten().map(walkdir::DirEntry::into_path));
    sources
        .retain(|folder| folder.ends_with("src") && folder.with_file_name("Cargo.toml").exists());
    assert!(sources.len() > 25);
    sources
}

#[test]
fn a_library_whose_test_harness_is_off_has_no_unit_test() {
    for src in sources() {
        let manifest = std::fs::read_to_string(src.with_file_name("Cargo.toml")).unwrap();
        if manifest.contains("[lib]\ntest = false") {
            for file in walkdir::WalkDir::new(&src).into_iter().flatten() {
                let text = std::fs::read_to_string(file.path()).unwrap_or_default();
                assert!(
                    !text.contains("test]\n"),
                    "{} has a test that never runs",
                    file.path().display()
                );
            }
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    for src in sources() {
        assert_eq!(
            in_circles(&modules_in(&src)),
            [""; 0],
            "in {}",
            src.display()
        );
    }

    // The same search does find a circle where there is one.
    let path = |text: &str| Vec::from_iter(text.split("::").map(str::to_owned));
    let modules = [
        ("a", "crate::b::B"),
        ("b", "crate::a::A"),
        ("c", "crate::a::A"),
    ];
    let modules = modules.map(|(module, import)| (path(module), [path(import)].into()));
    assert_eq!(in_circles(&modules.into()), ["a", "b"]);
}
