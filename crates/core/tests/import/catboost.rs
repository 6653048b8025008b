//! What is particular to CatBoost: its binary file, and categories known only by their hashes.

use serde_json::{Value, json};
use silentwood_core::key;
use silentwood_core::model::Model;
use silentwood_core::options::{Options, Validation};
use silentwood_core::schema::{Unseen, format_version};

use crate::{assert_refused, fixture, load};

const BOTH_FORMATS: [&str; 4] = ["cat_summed", "cat_one_hot", "cat_statistics", "cat_combinations"];

fn cell(name: &str) -> f64 {
    key::from_name(name) as f64
}

/// One split, which gives 1 where a count is above 1. The count is of the first of two categorical
/// features, combined with `floats` tests. Name `n` has `1 + n % 2`.
fn counter(names: usize, floats: usize) -> Value {
    const M: u64 = 0x4906_ba49_4954_cb65;
    const HASH_OF_EMPTY_NAME: u64 = 0x2f90_404f;
    let entry = |n: usize| {
        let part = (key::from_name(&format!("name {n}")) ^ HASH_OF_EMPTY_NAME) as i32 as u64;
        let hash = part.wrapping_mul(M.wrapping_pow(floats as u32 + 2));
        [json!(hash.to_string()), json!(1 + n % 2)]
    };
    let mut elements = vec![json!({"cat_feature_index": 0})];
    elements.extend((0..floats).map(|border| json!({"float_feature_index": 0, "border": border})));
    let categorical = |n: usize| json!({"feature_index": n, "flat_feature_index": n});
    json!({
        "features_info": {
            "categorical_features": [categorical(0), categorical(1)],
            "float_features": [{
                "feature_index": 0, "flat_feature_index": 2,
                "has_nans": false, "nan_value_treatment": "AsIs",
            }],
            "ctrs": [{
                "identifier": "table", "elements": elements, "ctr_type": "Counter",
                "target_border_idx": 0, "prior_numerator": 0, "prior_denomerator": 1,
                "shift": 0, "scale": 1, "borders": [1],
            }],
        },
        "ctr_data": {"table": {
            "hash_map": (0..names).flat_map(entry).collect::<Vec<_>>(),
            "hash_stride": 2, "counter_denominator": 0,
        }},
        "oblivious_trees": [{"splits": [{"split_index": 0}], "leaf_values": [0, 1]}],
    })
}

fn bytes(file: &Value) -> Vec<u8> {
    file.to_string().into_bytes()
}

#[test]
fn both_formats_give_one_forest() {
    for case in BOTH_FORMATS {
        let [binary, json] = ["cbm", "json"].map(|end| fixture(&format!("{case}/model.{end}")));
        assert!(load(&binary).unwrap() == load(&json).unwrap(), "{case}");
    }
}

#[test]
fn the_schema_shows_neither_the_categories_nor_which_columns_are_used() {
    let schema = load(&bytes(&counter(10, 0))).unwrap().schema;
    assert_eq!(schema, load(&bytes(&counter(20, 1))).unwrap().schema);
    let [used, unused] = [0, 1].map(|column| schema.features[column].categories.clone().unwrap());
    assert!(used == unused && used.names.is_empty() && used.unseen == Unseen::Hashed);
    assert_eq!(format_version(&schema), 3);
    assert_eq!(format_version(&load(&fixture("cat_summed/model.cbm")).unwrap().schema), 1);
}

#[test]
fn more_categories_than_a_block_has_room_for_are_served() {
    const NAMES: usize = 5_000;
    let model = Model::load(&bytes(&counter(NAMES, 0)), &Options::default()).unwrap();
    for n in 0..NAMES + 100 {
        let margins = model.predict(&[cell(&format!("name {n}")), 0.0, 0.0]).margins;
        assert_eq!(margins, [f64::from(n < NAMES && n % 2 == 1)], "name {n}");
    }
}

#[test]
fn a_missing_cell_is_the_empty_name() {
    let schema = load(&bytes(&counter(2, 0))).unwrap().schema;
    assert_eq!(schema.keys(&[f64::NAN, cell(""), 0.0])[..2], [key::MISSING; 2]);
}

#[test]
fn hashes_are_quantised_only_to_their_own_width() {
    let quantised = |bits| {
        let mut options = Options::default();
        options.quantize = Some(bits);
        options.validation = Some(Validation::new(vec![vec![0.0; 3]], Vec::new()));
        Model::load(&bytes(&counter(4, 0)), &options)
    };
    let model = quantised(32).unwrap();
    let margin = |name| model.predict(&[cell(name), 0.0, 0.0]).margins[0];
    assert_eq!(["name 0", "name 1", "name 3", "name 5"].map(margin), [0.0, 1.0, 1.0, 0.0]);
    assert!(quantised(16).unwrap_err().to_string().contains("need 32 bits"));
}

#[test]
fn a_combination_past_the_limits_names_the_setting_that_helps() {
    assert_refused(&bytes(&counter(2, 23)), "max_ctr_complexity=1");
}

#[test]
fn an_entry_whose_categories_cannot_be_found_is_not_dropped() {
    let mut file = counter(2, 0);
    file["ctr_data"]["table"]["hash_map"][0] = json!("12345");
    assert_refused(&bytes(&file), "does not show which categories");
}

#[test]
fn text_features_are_refused_by_name() {
    let mut file = counter(2, 0);
    file["features_info"]["text_features"] = json!([{"feature_index": 0}]);
    assert_refused(&bytes(&file), "text features");
}

#[test]
fn dropped_features_leave_the_others_in_their_places() {
    let mut file = counter(2, 0);
    file["features_info"]["categorical_features"][0]["flat_feature_index"] = json!(4);
    let by_position = load(&bytes(&file)).unwrap();
    assert_eq!(by_position.predict(&[0.0, 0.0, 0.0, 0.0, cell("name 1")]).margins, [1.0]);

    file["features_info"]["categorical_features"][0]["feature_id"] = json!("home");
    let by_name = load(&bytes(&file)).unwrap();
    assert_eq!(by_name.schema.features[2].name, "home");
    assert_eq!(by_name.predict(&[0.0, 0.0, cell("name 1")]).margins, [1.0]);
}

#[test]
fn a_binary_file_cut_short_is_refused() {
    let bytes = fixture("cat_combinations/model.cbm");
    for end in (4..bytes.len()).rev().step_by(37) {
        assert_refused(&bytes[..end], "cut short");
    }
}

#[test]
fn a_changed_byte_of_a_binary_file_gives_a_refusal_or_a_valid_forest() {
    for file in ["cat_statistics/model.cbm", "cat_combinations/model.cbm"] {
        let mut bytes = fixture(file);
        for at in (0..bytes.len()).step_by(23) {
            let flip = 1 << (at % 8);
            bytes[at] ^= flip;
            if let Ok(forest) = load(&bytes) {
                assert_eq!(forest.validate(), Ok(()), "{file}, byte {at}");
            }
            bytes[at] ^= flip;
        }
    }
}
