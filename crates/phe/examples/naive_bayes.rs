//! A client learns whether its mail is spam, and the filter's owner learns nothing of the mail.

use silentwood_phe::classify::NaiveBayes;
use silentwood_phe::protocol::converse;
use silentwood_phe::{Error, KeySize, PackedSecret, dgk, paillier};

const CLASSES: [&str; 2] = ["wanted", "spam"];
const SENDERS: [&str; 3] = ["a contact", "a mailing list", "a stranger"];
const LINKS: [&str; 2] = ["without a link", "with a link"];

fn main() -> Result<(), Error> {
    // Invented probabilities: of each class, and in it of each sender and of a link.
    let wanted = vec![vec![0.6, 0.3, 0.1], vec![0.7, 0.3]];
    let spam = vec![vec![0.02, 0.18, 0.8], vec![0.1, 0.9]];
    let model = NaiveBayes::new(&[0.7, 0.3], &[wanted, spam], 20)?;

    let (rng, size) = (&mut silentwood_bfv::rng(), KeySize::default());
    let comparing = dgk::SecretKey::generate(size, dgk::Slots::above(64, 3)?, rng)?;
    let values = paillier::SecretKey::generate(size, rng);

    let mails = [vec![0, 1], vec![2, 0], vec![2, 1]];
    let client = model.shape().client(&comparing, &values, &mails, rng)?;
    let owner = model.owner(comparing.public(), values.public(), mails.len())?;
    let (classes, ()) = converse(client, owner, rng)?;

    for (mail, class) in mails.iter().zip(classes) {
        println!("From {}, {}: {}", SENDERS[mail[0]], LINKS[mail[1]], CLASSES[class]);
        assert_eq!(class, model.predict(mail)?);
    }
    Ok(())
}
