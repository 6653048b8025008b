//! A client's code cannot name the owner's secrets, nor can any code that it uses.

use std::collections::BTreeSet;

use crate::source::{Segments, Source, segments};

const CLIENT: [&str; 6] = [
    "silentwood::client",
    "silentwood::net::client",
    "silentwood_core::binding",
    "silentwood_core::contributions",
    "silentwood_core::layout",
    "silentwood_core::reasons",
];

/// The forest, the plan, the blinding of a reply, and whatever holds them.
const OWNER: [&str; 8] = [
    "silentwood::server",
    "silentwood_core::conversion",
    "silentwood_core::covered",
    "silentwood_core::explain",
    "silentwood_core::forest",
    "silentwood_core::import",
    "silentwood_core::model",
    "silentwood_core::plan",
];

#[test]
fn a_clients_code_reaches_none_of_the_owners() {
    let found = crossings(&Source::of_inference(), &CLIENT, &OWNER);
    assert!(found.is_empty(), "a client's code reaches the owner's:\n{}", found.join("\n"));
}

#[test]
fn a_secret_is_found_behind_a_helper_and_a_re_export() {
    let source = Source::of_text(
        "pub use plan::Plan; mod plan { struct Plan; } mod helper { struct H(crate::Plan); } \
         mod client { mod states { use crate::helper::H; } }",
    );
    let found = crossings(&source, &["sample::client"], &["sample::plan"]);
    assert_eq!(found, ["sample::helper uses crate::Plan"]);
}

/// The imports that lead into `forbidden`, from `start` or from any module that it reaches.
fn crossings(source: &Source, start: &[&str], forbidden: &[&str]) -> Vec<String> {
    for module in start.iter().chain(forbidden) {
        assert!(source.has_module(&segments(module)), "{module} has moved");
    }
    let is_in = |modules: &[&str], path: &[String]| {
        modules.iter().any(|module| path.starts_with(&segments(module)))
    };
    let (mut reached, mut found) = (BTreeSet::<Segments>::new(), Vec::new());
    let mut untried: Vec<_> = source.imports().collect();
    while let Some(next) =
        untried.iter().position(|import| is_in(start, import.from) || reached.contains(import.from))
    {
        let import = untried.swap_remove(next);
        if is_in(forbidden, &import.to) {
            found.push(format!("{} uses {}", import.from.join("::"), import.as_written));
        } else {
            reached.insert(import.to);
        }
    }
    found
}
