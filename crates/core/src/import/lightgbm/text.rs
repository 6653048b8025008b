//! The parts of a LightGBM file, and the `name=value` lines in each.

use std::str::FromStr;

use crate::import::error::{Result, damaged, number};
use crate::import::json::cut_short;
use crate::limits::{self, counted, require};

const TREE: &str = "\nTree=";
/// Written from 2.2 on.
const END_OF_TREES: &str = "\nend of trees";
/// What follows the trees before that.
const IMPORTANCES: &str = "\nfeature importances:";

pub(super) struct Sections<'a> {
    pub(super) header: Fields<'a>,
    pub(super) trees: Vec<&'a str>,
    /// All that follows the trees.
    pub(super) trailer: &'a str,
}

impl<'a> Sections<'a> {
    pub(super) fn split(text: &'a str) -> Result<Self> {
        let end = text.find(END_OF_TREES).or_else(|| text.find(IMPORTANCES));
        let (body, trailer) = text.split_at(end.unwrap_or(text.len()));
        counted(body.matches(TREE).count(), limits::TREES, "trees")?;
        let mut sections = body.split(TREE);
        let header = Fields::parse(sections.next().unwrap_or_default())?;
        let trees: Vec<_> = sections.collect();

        let stated = header.find("tree_sizes").map(|sizes| sizes.split_ascii_whitespace().count());
        // With nothing after the trees, only their number and a last line show that they are whole.
        let last_is_whole = trees.last().is_some_and(|tree| tree.contains("\nshrinkage="));
        if end.is_none() && !(stated == Some(trees.len()) && last_is_whole) {
            return Err(cut_short());
        }
        let fit = stated.is_none_or(|stated| stated == trees.len());
        require(fit, "tree_sizes does not match its trees")?;
        Ok(Self { header, trees, trailer })
    }

    /// Whether a release before 2.3 wrote the file.
    pub(super) fn is_of_version_2(&self) -> bool {
        matches!(self.header.find("version"), None | Some("v2"))
    }

    /// That release gave Poisson regression its link, and stopped saving the leaves' parents.
    pub(super) fn is_before_2_0_7(&self) -> bool {
        self.trees.first().is_some_and(|tree| tree.contains("\nleaf_parent="))
    }

    pub(super) fn marks_end_of_trees(&self) -> bool {
        self.trailer.starts_with(END_OF_TREES)
    }

    /// Whether the file stops where no writer does. Python ends it with the categories' names, and
    /// all others with the parameters or, before those were saved, with the importances.
    pub(super) fn lacks_its_end(&self) -> bool {
        let trailer = self.trailer.trim_ascii_end();
        let ends = match self.marks_end_of_trees() {
            true => trailer.ends_with("end of parameters") || trailer.ends_with("end of parser"),
            false => !trailer.is_empty(),
        };
        !ends && !trailer.contains("\npandas_categorical:")
    }
}

/// The lines of the header or of one tree.
pub(super) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    pub(super) fn parse(section: &'a str) -> Result<Self> {
        const MOST_LINES: usize = 40;
        // Only a space separates: a tab is part of a name.
        let lines = section.lines().map(|line| line.trim_matches([' ', '\r']));
        let lines = lines.filter(|line| !line.is_empty()).take(MOST_LINES + 1);
        let fields: Vec<_> = lines.map(|line| line.split_once('=').unwrap_or((line, ""))).collect();
        require(fields.len() <= MOST_LINES, "a tree or the header has too many lines")?;
        Ok(Self(fields))
    }

    pub(super) fn find(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == name).map(|field| field.1.trim_start_matches(' '))
    }

    pub(super) fn get(&self, name: &str) -> Result<&'a str> {
        self.find(name).ok_or_else(|| damaged(format!("{name} is missing")))
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        number(self.get(name)?, name)
    }

    pub(super) fn list<T: FromStr>(&self, name: &str, count: usize) -> Result<Vec<T>> {
        let words = self.find(name).unwrap_or_default().split(' ').filter(|word| !word.is_empty());
        let list: Result<Vec<T>, _> = words.take(count + 1).map(str::parse).collect();
        let list = list.ok().filter(|list| list.len() == count);
        list.ok_or_else(|| damaged(format!("{name} is not a list of {count} valid entries")))
    }
}
