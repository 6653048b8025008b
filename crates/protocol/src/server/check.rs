//! The test that a back end must pass before it serves.

use std::sync::Arc;

use silentwood_bfv::{BackendKind, Kernel};
use silentwood_core::model::Model;

use super::conversation::converse;
use super::keyed::Keyed;
use super::served::Served;
use super::states::ServerQuery;
use crate::client::Client;
use crate::error::Error;

/// Asks this server and one on the CPU the same row, under keys that are then thrown away. Every
/// slot of every map is computed whatever the row, and a wrong residue ruins its whole ciphertext.
pub fn against_cpu(served: &Arc<Served>, model: &Model, backend: BackendKind) -> Result<(), Error> {
    let client = Client::new(model.manifest())?;
    let rows = [vec![1.0; model.schema().features.len()]];
    let ask = |served| {
        let keyed = Arc::new(Keyed::new(served, client.evaluation_keys())?);
        let (asking, message) = client.query(&rows)?;
        converse(asking, message, ServerQuery::new(keyed, rows.len()), |_| {})
    };
    let same = ask(served.clone())? == ask(Arc::new(Served::on_cpu(model, Kernel::chosen()?)?))?;
    if same { Ok(()) } else { Err(Error::BackendsDiffer { backend }) }
}

#[cfg(test)]
mod tests {
    use silentwood_bfv::linear::{LinearMap, Rotation};
    use silentwood_bfv::{
        self as bfv, Backend, Ciphertext, Cpu, EvaluationKeys, LoadedMap, Poly, Ring,
    };
    use silentwood_core::options::Options;

    use super::*;
    use crate::agreement::Agreement;

    /// Gets one residue of each map's result wrong.
    struct Faulty<T>(T, Arc<Ring>);

    impl Backend for Faulty<Cpu> {
        fn load(
            &self,
            map: LinearMap,
            primes: usize,
            n: usize,
        ) -> Result<Box<dyn LoadedMap>, bfv::Error> {
            Ok(Box::new(Faulty(self.0.load(map, primes, n)?, self.1.clone())))
        }

        fn rotate(
            &self,
            x: &Ciphertext,
            by: Rotation,
            keys: &EvaluationKeys,
        ) -> Result<Ciphertext, bfv::Error> {
            self.0.rotate(x, by, keys)
        }

        fn multiply(
            &self,
            x: &Ciphertext,
            y: &Ciphertext,
            keys: &EvaluationKeys,
        ) -> Result<Ciphertext, bfv::Error> {
            self.0.multiply(x, y, keys)
        }
    }

    impl LoadedMap for Faulty<Box<dyn LoadedMap>> {
        fn apply(
            &self,
            x: &[Ciphertext],
            keys: &EvaluationKeys,
        ) -> Result<Vec<Ciphertext>, bfv::Error> {
            let mut outputs = self.0.apply(x, keys)?;
            let mut wrong = Poly::scratch(self.1.degree(), outputs[0].primes());
            wrong.fill(0);
            wrong[77] = 1;
            self.1.add_body(&mut outputs[0], &wrong);
            Ok(outputs)
        }
    }

    #[test]
    fn a_back_end_with_one_wrong_residue_is_refused() {
        let file = include_bytes!("../../../../fixtures/demo/model.json");
        let (model, backend) = (Model::load(file, &Options::default()).unwrap(), BackendKind::Cuda);
        assert_eq!(against_cpu(&crate::Server::new(&model).unwrap().0, &model, backend), Ok(()));

        let agreement = Agreement::new(model.manifest(), Kernel::chosen().unwrap()).unwrap();
        let faulty = Box::new(Faulty(Cpu(agreement.ring.clone()), agreement.ring.clone()));
        let served = Arc::new(Served::new(&model, agreement, faulty).unwrap());
        assert_eq!(against_cpu(&served, &model, backend), Err(Error::BackendsDiffer { backend }));
    }
}
