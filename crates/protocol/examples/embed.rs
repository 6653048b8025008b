//! Both roles on tokio, in a few lines. From the repository's root:
//!
//! ```text
//! cargo run --release --example embed
//! ```

use silentwood::net::{Catalog, Grant, Limits, ModelId, Remote, Service};
use silentwood::{Model, Options, Server};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (near, far) = tokio::io::duplex(1 << 16); // or any AsyncRead + AsyncWrite

    // The owner.
    let model = Model::load(&std::fs::read("fixtures/demo/model.json")?, &Options::default())?;
    let catalog = Catalog::new().model(ModelId::new("tumours", "1")?, Server::new(&model)?)?;
    let service = Service::new(catalog.admit(Grant::anyone())?, Limits::default());
    tokio::spawn(async move { service.serve(far).await });

    // The client.
    let scorer = Remote::over(near).connect().await?;
    let predictions = scorer.predict(&[vec![14.5, 28.46, 0.1118, f64::NAN, 0.2687]]).await?;
    println!("{:?}", predictions[0].probabilities);
    Ok(())
}

#[test]
fn the_readme_shows_this_and_it_runs() {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
    let shown = include_str!("embed.rs").split_once("\n\n").unwrap().1.split_once("\n#[test]");
    assert!(std::fs::read_to_string("README.md").unwrap().contains(shown.unwrap().0));
    main().unwrap();
}
