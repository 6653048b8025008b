//! The product, through its public state machines, one row at a time and with empty pools.

use anyhow::{Result, ensure};
use silentwood::{
    BackendKind, Client, ClientStep, Comparison, Model, Options, Server, ServerStep, Session,
};
use silentwood_core::forest::Forest;

use crate::contender::{Contender, Sample};
use crate::link::{Link, Network, exchange};

/// Both roles of the product.
pub struct Product {
    forest: Forest,
    client: Client,
    session: Session,
}

impl Product {
    /// Serves a forest that already has its lossy options applied.
    pub fn new(forest: &Forest, comparison: Comparison, backend: BackendKind) -> Result<Self> {
        let mut options = Options::default();
        options.comparison = Some(comparison);
        let model = Model::from_forest(forest.clone(), &options)?;
        let client = Client::new(model.manifest())?;
        let session = Server::with_backend(&model, backend)?.session(client.evaluation_keys())?;
        Ok(Self { forest: forest.clone(), client, session })
    }

    fn ask(&self, row: &[f64], link: &mut Link) -> Result<Vec<f64>> {
        let (mut query, mut message) = self.client.query(&[row.to_vec()])?;
        loop {
            link.send(&message)?;
            match query.step(&link.receive()?)? {
                ClientStep::Continue(next, reply) => (query, message) = (next, reply),
                ClientStep::Done(mut predictions) => return Ok(predictions.remove(0).margins),
            }
        }
    }

    fn answer(&self, link: &mut Link) -> Result<()> {
        let mut message = link.receive()?;
        let mut query = self.session.query(1)?;
        loop {
            match query.step(&message)? {
                ServerStep::Continue(next, reply) => {
                    link.send(&reply)?;
                    (query, message) = (next, link.receive()?);
                }
                ServerStep::Done(reply) => return Ok(link.send(&reply)?),
            }
        }
    }
}

impl Contender for Product {
    fn score(&self, row: &[f64], network: Option<Network>) -> Result<Sample> {
        let done = exchange(network, |link| self.ask(row, link), |link| self.answer(link))?;
        check_margins(&done.client, &self.forest.predict(row).margins)?;
        Ok(Sample { seconds: done.time.as_secs_f64(), bytes: done.bytes, conversion_seconds: None })
    }
}

/// Fails unless the margins agree within the promised tolerance.
pub fn check_margins(found: &[f64], expected: &[f64]) -> Result<()> {
    let agree = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-5 + 1e-5 * want.abs();
    ensure!(
        found.len() == expected.len() && found.iter().zip(expected).all(agree),
        "the encrypted margins differ from the clear-text forest's"
    );
    Ok(())
}
