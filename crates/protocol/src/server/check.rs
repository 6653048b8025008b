//! The test that a back end must pass before it serves.

use silentwood_core::model::Model;

use super::Server;
use crate::internals::converse;
use crate::{BackendKind, Client, Error};

/// Asks this server and one on the CPU the same row, under keys that are then thrown away. Every
/// slot of every map is computed whatever the row, and a wrong residue ruins its whole ciphertext.
pub fn against_cpu(server: &Server, model: &Model, backend: BackendKind) -> Result<(), Error> {
    let client = Client::new(model.manifest())?;
    let rows = [vec![1.0; model.schema().features.len()]];
    let ask = |server: &Server| {
        converse(&client, &server.session(client.evaluation_keys())?, &rows, |_| {})
    };
    let same = ask(server)? == ask(&Server::new(model)?)?;
    if same { Ok(()) } else { Err(Error::BackendsDiffer { backend }) }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use silentwood_bfv::linear::{LinearMap, Rotation};
    use silentwood_bfv::{
        self as bfv, Backend, Ciphertext, Cpu, EvaluationKeys, Kernel, LoadedMap, Poly, Ring,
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
        assert_eq!(against_cpu(&Server::new(&model).unwrap(), &model, backend), Ok(()));

        let agreement = Agreement::new(model.manifest(), Kernel::chosen().unwrap()).unwrap();
        let faulty = Box::new(Faulty(Cpu(agreement.ring.clone()), agreement.ring.clone()));
        let server = Server::on(&model, agreement, faulty).unwrap();
        assert_eq!(against_cpu(&server, &model, backend), Err(Error::BackendsDiffer { backend }));
    }
}
