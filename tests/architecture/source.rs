//! Reads crates into their modules, and follows each path to the module that defines it.
//!
//! Code that only tests compile is left out. Code under any other `cfg` counts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ImplItem, Item, Meta, Token, UseTree};

/// A path such as `silentwood::net::tls`, or one as the source spells it.
pub type Segments = Vec<String>;

/// The modules of some crates, by their full paths.
#[derive(Default)]
pub struct Source(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    /// The names of its items.
    defined: BTreeSet<String>,
    /// The path behind each name that it imports.
    imported: BTreeMap<String, Segments>,
    /// The modules that it imports everything from.
    globs: Vec<Segments>,
    /// Every path in it.
    paths: BTreeSet<Segments>,
}

/// A mention of something that another module defines.
pub struct Import<'a> {
    pub from: &'a [String],
    pub to: Segments,
    pub as_written: String,
}

impl Source {
    /// The crates that inference is made of.
    pub fn of_inference() -> Self {
        let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
        let mut source = Self::default();
        for (name, folder) in
            [("silentwood_bfv", "bfv"), ("silentwood_core", "core"), ("silentwood", "protocol")]
        {
            let folder = crates.join(folder).join("src");
            source.add(vec![name.to_owned()], &parse(&folder.join("lib.rs")), &folder);
        }
        source
    }

    /// A crate named `sample`, whose modules are all inline.
    pub fn of_text(text: &str) -> Self {
        let (mut source, items) = (Self::default(), syn::parse_file(text).unwrap().items);
        source.add(segments("sample"), &items, Path::new(""));
        source
    }

    pub fn has_module(&self, path: &[String]) -> bool {
        self.0.contains_key(path)
    }

    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        let paths = self.0.iter().flat_map(|(from, module)| {
            module.paths.iter().map(move |path| (from.as_slice(), path))
        });
        paths.filter_map(|(from, path)| {
            let to = self.follow(from, path)?.module;
            (to != from).then(|| Import { from, to, as_written: path.join("::") })
        })
    }

    /// `folder` holds the files of the module's children.
    fn add(&mut self, path: Segments, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if !is_for_tests(&child.attrs) => {
                    let name = child.ident.to_string();
                    let folder = folder.join(&name);
                    let items = match &child.content {
                        Some((_, items)) => items.clone(),
                        None if folder.join("mod.rs").exists() => parse(&folder.join("mod.rs")),
                        None => parse(&folder.with_extension("rs")),
                    };
                    self.add([&path[..], &[name]].concat(), &items, &folder);
                }
                item => module.visit_item(item),
            }
        }
        self.0.insert(path, module);
    }

    /// Where a path leads, through any re-exports. `None` if it leaves these crates or is local.
    fn follow(&self, from: &[String], path: &[String]) -> Option<Target> {
        let (first, rest) = path.split_first()?;
        let start = match first.as_str() {
            "crate" => Target::module(&from[..1]),
            _ if self.has_module(&path[..1]) => Target::module(&path[..1]),
            _ => self.look_up(from, first)?,
        };
        rest.iter().try_fold(start, |target, name| match target.is_item {
            true => Some(target),
            false => self.look_up(&target.module, name),
        })
    }

    fn look_up(&self, path: &[String], name: &str) -> Option<Target> {
        let (module, child) = (&self.0[path], [path, &[name.to_owned()]].concat());
        match (name, module.imported.get(name)) {
            ("self", _) => Some(Target::module(path)),
            ("super", _) => Some(Target::module(&path[..path.len() - 1])),
            _ if self.has_module(&child) => Some(Target::module(&child)),
            _ if module.defined.contains(name) => {
                Some(Target { module: path.to_vec(), is_item: true })
            }
            // `use name::name` is of another crate.
            (_, Some(import)) => self.follow(path, Some(import).filter(|to| to[0] != name)?),
            (_, None) => module.globs.iter().filter(|glob| glob[0] != name).find_map(|glob| {
                self.look_up(&self.follow(path, glob).filter(|to| !to.is_item)?.module, name)
            }),
        }
    }
}

/// A module, or an item of it.
struct Target {
    module: Segments,
    is_item: bool,
}

impl Target {
    fn module(path: &[String]) -> Self {
        Self { module: path.to_vec(), is_item: false }
    }
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |ident: &syn::Ident| match ident == "self" && !prefix.is_empty() {
            true => prefix.to_vec(),
            false => [prefix, &[ident.to_string()]].concat(),
        };
        let (path, alias) = match tree {
            UseTree::Path(path) => return self.import(&extended(&path.ident), &path.tree),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(prefix, tree));
            }
            UseTree::Glob(_) => (prefix.to_vec(), None),
            UseTree::Name(name) => (extended(&name.ident), extended(&name.ident).pop()),
            UseTree::Rename(name) => (extended(&name.ident), Some(name.rename.to_string())),
        };
        self.paths.insert(path.clone());
        match alias {
            Some(alias) => drop(self.imported.insert(alias, path)),
            None => self.globs.push(path),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => return,
        };
        if !is_for_tests(attributes) {
            self.defined.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(function) if is_for_tests(&function.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    /// A single name is local, or has a `use`.
    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    /// `pub(in crate::net)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

pub fn segments(path: &str) -> Segments {
    path.split("::").map(str::to_owned).collect()
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|_| panic!("{} is missing", file.display()));
    syn::parse_file(&text).unwrap().items
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| needs_test(&condition.parse_args().unwrap()))
}

/// Whether a condition is `test`, or `all(test, ..)`.
fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(all) if all.path.is_ident("all") => {
            let parts = all.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            parts.unwrap().iter().any(needs_test)
        }
        other => other.path().is_ident("test"),
    }
}
