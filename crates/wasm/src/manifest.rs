//! What a page needs of a manifest.

use serde::Serialize;
use silentwood::net::Scorer;
use silentwood::{Explain, Feature, ManifestHash, Unseen};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest<'a> {
    name: &'a str,
    version: &'a str,
    hash: String,
    features: Vec<Input<'a>>,
    classes: &'a [String],
    outputs: Vec<String>,
    is_guarded: bool,
    explains: Option<Explain>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Input<'a> {
    name: &'a str,
    kind: &'static str,
    categories: &'a [String],
    takes_other_names: bool,
    is_required: bool,
}

pub fn of(scorer: &Scorer, explains: Option<Explain>) -> Manifest<'_> {
    let (model, schema) = (scorer.model(), scorer.manifest().schema());
    Manifest {
        name: model.name(),
        version: model.version(),
        hash: ManifestHash::of(scorer.manifest()).to_string(),
        features: schema.features.iter().map(input).collect(),
        classes: &schema.output.classes,
        outputs: schema.output.columns(),
        is_guarded: schema.guard,
        explains,
    }
}

fn input(feature: &Feature) -> Input<'_> {
    let known = feature.categories.as_ref();
    let categories = known.map_or(&[][..], |known| &known.names);
    let takes_other_names =
        known.is_some_and(|known| matches!(known.unseen, Unseen::Other | Unseen::Hashed));
    let kind = if takes_other_names || !categories.is_empty() { "category" } else { "number" };
    Input {
        name: &feature.name,
        kind,
        categories,
        takes_other_names,
        is_required: feature.required,
    }
}
