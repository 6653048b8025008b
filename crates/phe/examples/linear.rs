//! A client learns which of three plans suits it, and neither side sees the other's numbers.

use silentwood_phe::classify::{LinearModel, LinearShape};
use silentwood_phe::protocol::converse;
use silentwood_phe::{Error, KeySize, Packed, PackedSecret, dgk, paillier};

fn main() -> Result<(), Error> {
    // The owner has three invented plans, and scores each by minus its cost in cents.
    let shape = LinearShape { features: 2, classes: 3, largest_feature: 10_000, score_bits: 24 };
    let plans = vec![(vec![-9, -500], 0), (vec![-3, -100], -1_000), (vec![0, 0], -4_000)];
    let model = LinearModel::new(shape, plans)?;

    // The client makes the keys. The owner reads their public halves.
    let (rng, size, slots) =
        (&mut silentwood_bfv::rng(), KeySize::default(), dgk::Slots::above(96, 3)?);
    let comparing = dgk::SecretKey::generate(size, slots.clone(), rng)?;
    let values = paillier::SecretKey::generate(size, rng);
    let public = (
        dgk::PublicKey::from_bytes(&comparing.public().to_bytes(), size, slots)?,
        paillier::PublicKey::from_bytes(&values.public().to_bytes(), size)?,
    );

    // Minutes and gigabytes in a month.
    let rows = [vec![30, 1], vec![200, 8], vec![900, 40]];
    let client = shape.client(&comparing, &values, &rows, rng)?;
    let owner = model.owner(&public.0, &public.1, rows.len())?;
    let (plans, ()) = converse(client, owner, rng)?;

    for (row, plan) in rows.iter().zip(plans) {
        println!("{} minutes and {} GB: plan {plan}", row[0], row[1]);
        assert_eq!(plan, model.predict(row)?);
    }
    Ok(())
}
