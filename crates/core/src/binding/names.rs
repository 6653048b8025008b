//! Pairs a model's column names with a table's.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// Forms of a name, from the strictest on, so that a model may have both `age` and `Age`.
const FORMS: [fn(&str) -> String; 5] = [str::to_owned, underscored, tidy, caseless, bare];

/// Where the names that a model wants stand in a table's header.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matches {
    /// For each wanted name, its place in the header.
    pub places: Vec<Option<usize>>,
    /// The first two places that a wanted name cannot tell apart.
    pub duplicate: Option<(usize, usize)>,
}

impl Matches {
    /// Finds each name, if need be without its letter case, outer spaces or underscores.
    pub fn of<'a>(header: &[&str], wanted: impl IntoIterator<Item = &'a str>) -> Self {
        let wanted: Vec<_> = wanted.into_iter().collect();
        let mut found = Self { places: vec![None; wanted.len()], duplicate: None };
        let mut taken = vec![false; header.len()];
        for form in FORMS {
            if found.count() == wanted.len() {
                break;
            }
            let mut free = HashMap::<_, Vec<_>>::new();
            for (place, name) in header.iter().enumerate().filter(|(place, _)| !taken[*place]) {
                free.entry(form(name)).or_default().push(place);
            }
            for (name, place) in wanted.iter().zip(&mut found.places) {
                if place.is_none()
                    && let Some(alike) = free.remove(&form(name))
                {
                    (*place, taken[alike[0]]) = (Some(alike[0]), true);
                    let second = alike.get(1).map(|&second| (alike[0], second));
                    found.duplicate = found.duplicate.or(second);
                }
            }
        }
        found.duplicate = found.duplicate.or_else(|| found.lookalike(header, &taken));
        found
    }

    /// How many names were found.
    pub fn count(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// Those of the wanted names that were not found.
    pub fn absent<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = &'a str> {
        wanted.into_iter().zip(&self.places).filter(|(_, at)| at.is_none()).map(|(name, _)| name)
    }

    /// Whether the columns may go by these positions. Not if some of the model's own names stand in
    /// other places, unless the header is `f1,f2,...` for a model's `f0,f1,...`.
    pub fn allow(&self, positions: impl IntoIterator<Item = usize>) -> bool {
        let counts_from_one = matches!(&self.places[..], [None, rest @ ..] if !rest.contains(&None))
            && self.places.is_sorted();
        counts_from_one
            || self.places.iter().zip(positions).all(|(named, at)| named.is_none_or(|n| n == at))
    }

    /// A column that was found, and one left over whose name nobody could tell from it.
    fn lookalike(&self, header: &[&str], taken: &[bool]) -> Option<(usize, usize)> {
        let found: HashMap<_, _> =
            self.places.iter().flatten().map(|&place| (tidy(header[place]), place)).collect();
        (0..header.len()).filter(|&place| !taken[place]).find_map(|place| {
            found.get(&tidy(header[place])).map(|&other| (other.min(place), other.max(place)))
        })
    }
}

/// A name without the differences that nobody sees: outer spaces, the kind of inner ones, and
/// whether accents are separate characters.
pub fn tidy(name: &str) -> String {
    name.trim().nfc().map(|letter| if letter.is_whitespace() { ' ' } else { letter }).collect()
}

/// As LightGBM saves a name, outer spaces included.
fn underscored(name: &str) -> String {
    name.replace(' ', "_")
}

/// NumPy puts `# ` before a header.
fn caseless(name: &str) -> String {
    let name = tidy(name);
    underscored(&name.strip_prefix("# ").unwrap_or(&name).to_lowercase())
}

/// For a header that has lost the outer spaces which LightGBM saved.
fn bare(name: &str) -> String {
    caseless(name).trim_matches('_').to_owned()
}
