//! Imports go one way, so a crate can be read from its lowest module up.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::{Import, Source};

#[test]
fn no_module_imports_from_one_that_imports_from_it() {
    let found = imports_in_circles(&Source::of_inference());
    assert!(found.is_empty(), "these imports form circles:\n{}", found.join("\n"));
}

#[test]
fn each_kind_of_circle_is_found() {
    let count = |text| imports_in_circles(&Source::of_text(text)).len();
    let siblings = "mod a { use crate::b::B; struct A; } mod b { struct B(super::a::A); }";
    let parent_and_child = "mod a { pub use self::b::B; struct A; mod b { struct B(super::A); } }";
    let through_a_re_export = "pub use a::A; mod a { struct A(crate::b::B); } \
        mod b { struct B; fn f() { assert!(crate::A::is()); } }";
    let folders = "mod a { mod x { use crate::b::B; } mod y { struct Y; } } \
        mod b { struct B(crate::a::y::Y); }";
    assert_eq!([siblings, parent_and_child, through_a_re_export, folders].map(count), [2; 4]);

    let one_way = "pub use {a::A, b::B}; mod a { struct A(crate::B); } \
        mod b { struct B; #[cfg(all(unix, test))] use crate::A; }";
    assert_eq!(count(one_way), 0);
}

/// An import joins the two modules at which its ends part: one from `a::x::y` to `a::z` joins `a::x`
/// to `a::z`. So a module with all its children counts as one towards its siblings and its parent.
fn imports_in_circles(source: &Source) -> Vec<String> {
    let mut edges = BTreeMap::new();
    for Import { from, to, as_written } in source.imports() {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let [start, end] = [from, &to].map(|path| path[..path.len().min(shared + 1)].join("::"));
        let example = format!("{start} -> {end}: {} uses {as_written}", from.join("::"));
        edges.entry(Edge { depth: shared, start, end }).or_insert(example);
    }
    let leads_back = |edge: &Edge| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![&edge.end]);
        while let Some(module) = pending.pop() {
            let onward = edges.keys().filter(|e| e.depth == edge.depth && e.start == *module);
            pending.extend(onward.map(|e| &e.end).filter(|&end| seen.insert(end)));
        }
        seen.contains(&edge.start)
    };
    edges.iter().filter(|(edge, _)| leads_back(edge)).map(|(_, example)| example.clone()).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    /// The segments that both ends share.
    depth: usize,
    start: String,
    end: String,
}
