//! Mini-batch gradient descent between a guest and a host, an epoch at a time.

mod arbiter;
mod batches;
mod greeting;
mod layers;
mod leak;
mod linear;
mod logistic;
mod neural;
mod part;
mod range;
mod rescale;
mod scaling;
mod sigmoid;
mod state;
#[cfg(test)]
mod tests;
mod twin;

pub use self::arbiter::arbitrate;
use self::batches::{Batch, Batches, Deal, Table};
use self::greeting::{Greeting, Purpose};
pub use self::leak::Leak;
pub use self::part::Part;
use self::range::{Quantity, Range};
pub use self::state::State;
use self::state::{Run, Weights};
pub use self::twin::Twin;
use crate::link::Link;
use crate::scheme::Scheme;
use crate::{Channel, Data, Error, Role, Settings};

/// One party's side of a run. Its peer makes the same calls in the same order.
///
/// ```
/// use silentwood_federated::ndarray::array;
/// use silentwood_federated::{Algorithm, Data, Error, MemoryChannel, Settings, State, Trainer};
///
/// fn party(data: Data, mut peer: MemoryChannel) -> Result<Option<Vec<f64>>, Error> {
///     let settings = Settings::new(Algorithm::Logistic);
///     let states = vec![State::new(&settings, &data)?];
///     let mut trainer = Trainer::start(&settings, &data, states, &mut peer, None)?;
///     while !trainer.is_done() {
///         trainer.epoch()?;
///     }
///     let scores = trainer.finish()?.predict(data.features(), &mut peer)?;
///     Ok(scores.map(|scores| scores.to_vec()))
/// }
///
/// let guest = Data::guest(array![[1.0], [1.0], [2.0], [2.0]], array![0.0, 1.0, 0.0, 1.0])?;
/// let host = Data::host(array![[20.0], [70.0], [30.0], [60.0]])?;
/// let (to_host, to_guest) = MemoryChannel::pair();
/// std::thread::spawn(|| party(host, to_guest));
/// let scores = party(guest, to_host)?.expect("the guest gets the scores");
/// assert!(scores[0] < 0.2 && scores[1] > 0.8);
/// # Ok::<(), Error>(())
/// ```
pub struct Trainer<'a> {
    state: State,
    table: Table,
    run: Run,
    deal: Deal,
    leaks: Vec<Leak>,
    peer: Link<'a>,
    /// Gone after an epoch that failed, since the parties are then out of step.
    method: Option<Box<dyn Method + 'a>>,
}

/// One party's side of one algorithm, with its keys and its current weights.
trait Method: Send {
    /// Descends by one batch's gradient.
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error>;

    /// For the guest, the sum of all rows' losses since the last call.
    fn take_loss(&mut self, peer: &mut Link, range: &mut Range) -> Result<Option<f64>, Error>;

    /// Tells any third party how an epoch ended.
    fn report(&mut self, _overflow: Option<Quantity>) -> Result<(), Error> {
        Ok(())
    }

    /// What a checkpoint keeps.
    fn weights(&self) -> Weights;

    /// What a part of the model keeps.
    fn finish(&mut self, _peer: &mut Link) -> Result<Weights, Error> {
        Ok(self.weights())
    }
}

/// What a method starts from. All of it is public.
struct Setup<'a> {
    scheme: Scheme,
    settings: &'a Settings,
    batches: Batches,
    /// The columns that the guest's and the host's weights meet.
    inputs: [usize; 2],
    epochs_done: u32,
}

impl<'a> Trainer<'a> {
    /// Agrees with the peer on where to start, and exchanges fresh keys.
    ///
    /// `states` are this party's candidates, and the run continues from the newest that both have.
    /// A party can die just before it saves an epoch, so give the last two. Linear regression needs
    /// the `arbiter`, and the others take none.
    pub fn start(
        settings: &Settings,
        data: &Data,
        states: Vec<State>,
        peer: &'a mut dyn Channel,
        arbiter: Option<&'a mut dyn Channel>,
    ) -> Result<Self, Error> {
        settings.check()?;
        if arbiter.is_some() != settings.algorithm.has_arbiter() {
            let range = "given for linear regression, and only for that";
            return Err(Error::Setting { name: "arbiter", range });
        }
        states.iter().try_for_each(|state| state.check_for(settings, data))?;
        let mut peer = Link::to_peer_of(data.role(), peer);
        let greeting = Greeting::new(Purpose::Training, settings, data.features().nrows(), states)?;
        let (mut state, agreed) = greeting.exchange(&mut peer)?;
        state.settings.epochs = settings.epochs;

        let table = Table::new(&state, data)?;
        let setup = Setup {
            scheme: Scheme::new()?,
            settings,
            batches: Batches::new(state.rows, settings.batch_size),
            inputs: agreed.inputs,
            epochs_done: state.epochs,
        };
        let method: Box<dyn Method> = match (state.weights.clone(), arbiter) {
            (Weights::Coefficients(weights), Some(arbiter)) => {
                let arbiter = Link::new(Role::Arbiter, arbiter);
                Box::new(linear::Party::start(&setup, data.role(), weights, arbiter)?)
            }
            (Weights::Shares { own, other }, None) => {
                Box::new(logistic::Party::start(&setup, own, other, &mut peer)?)
            }
            (Weights::GuestNetwork { layers, share }, None) => {
                Box::new(neural::Guest::start(&setup, layers, share, &mut peer)?)
            }
            (Weights::HostNetwork { bottom, share }, None) => {
                Box::new(neural::Host::start(&setup, bottom, share, &mut peer)?)
            }
            _ => return Err(state::DAMAGED),
        };
        let (run, deal) = (agreed.run, agreed.deal);
        // One of the guest's inputs is the intercept's.
        let columns = setup.inputs_of(peer.peer) - usize::from(peer.peer == Role::Guest);
        let leaks = leak::find(settings, setup.batches, deal, peer.peer, columns);
        Ok(Self { state, table, run, deal, leaks, peer, method: Some(method) })
    }

    /// What the epochs would give away beyond the algorithm's design. Nothing that depends on a
    /// value has been sent before the first, so a party can still stop.
    pub fn leaks(&self) -> &[Leak] {
        &self.leaks
    }

    /// Whether all epochs of the settings are done.
    pub fn is_done(&self) -> bool {
        self.state.epochs >= self.state.settings.epochs
    }

    /// Passes over all rows once. The guest gets their mean loss, each before its batch's step.
    ///
    /// After an error the state is that of the last whole epoch, and the run must start again.
    pub fn epoch(&mut self) -> Result<Option<f64>, Error> {
        if self.is_done() {
            return Err(Error::State {
                fault: "all its epochs are done; finish it, or ask for more",
            });
        }
        let (mut method, mut range) = (self.method.take().ok_or(STOPPED)?, Range::default());
        for batch in self.table.batches(&self.state.settings, self.deal, self.state.epochs) {
            method.step(&mut self.peer, &batch, &mut range)?;
        }
        let loss = method.take_loss(&mut self.peer, &mut range)?;
        let overflow = range.agree(&mut self.peer)?;
        method.report(overflow)?;
        range.blame()?;
        Quantity::refuse(overflow)?;

        let state = &mut self.state;
        (state.weights, state.run, state.epochs) = (method.weights(), self.run, state.epochs + 1);
        self.method = Some(method);
        Ok(loss.map(|total| state.scaling.loss(total / state.rows as f64)))
    }

    /// What to save after an epoch.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// This party's part of the model, once all epochs are done.
    pub fn finish(mut self) -> Result<Part, Error> {
        if !self.is_done() {
            return Err(Error::State { fault: "some of its epochs are not done; train on" });
        }
        let weights = self.method.ok_or(STOPPED)?.finish(&mut self.peer)?;
        Ok(Part::new(State { weights, ..self.state }))
    }
}

const STOPPED: Error = Error::State { fault: "an epoch has failed; start all parties again" };

impl Setup<'_> {
    fn inputs_of(&self, role: Role) -> usize {
        self.inputs[usize::from(role == Role::Host)]
    }
}
