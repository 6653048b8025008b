//! Shares out the connections, and the queries that they carry.
//!
//! A *run* is the connections that use one set of keys. It works with any number above none, so at
//! a limit the run that has most hands one over to a run that has at least two fewer:
//!
//! ```text
//! arrive ──► Admitted ──► Leaving ──► closed, after its query
//!    │          ▲            ▲           │
//!    │          └────────────┼───────────┘
//!    ▼                       │           the heir takes over
//! Candidate ── join ──► Heir ┘
//! ```

use std::collections::{BTreeMap, HashMap};

use super::limits::{Denial, Limit, Limits};

/// The hash of a run's evaluation keys.
pub type KeyDigest = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(u64);

pub struct Connections {
    most: usize,
    most_per_client: usize,
    most_queries: usize,
    arrivals: u64,
    open: BTreeMap<ConnectionId, Connection>,
}

struct Connection {
    /// `None` if anonymous.
    client: Option<String>,
    keys: Option<KeyDigest>,
    /// A run's first connection is never taken. Runs that share a key file differ in nothing else.
    is_first: bool,
    has_query: bool,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Beyond a limit, and its run is not known yet.
    Candidate,
    Heir(Limit),
    Admitted,
    Leaving {
        heir: ConnectionId,
        limit: Limit,
    },
}

impl Connections {
    pub fn new(limits: &Limits) -> Self {
        Self {
            most: limits.connections,
            most_per_client: limits.connections_per_client,
            most_queries: limits.queries,
            arrivals: 0,
            open: BTreeMap::new(),
        }
    }

    pub fn admitted(&self) -> usize {
        self.count(Connection::is_admitted)
    }

    pub fn queries(&self) -> usize {
        self.count(|connection| connection.has_query)
    }

    pub fn is_admitted(&self, id: ConnectionId) -> bool {
        self.open[&id].is_admitted()
    }

    /// Admits a connection, or notes it as a candidate if some run could spare one.
    pub fn arrive(&mut self, client: Option<&str>) -> Result<ConnectionId, Denial> {
        let (id, client) = (ConnectionId(self.arrivals), client.map(str::to_owned));
        self.arrivals += 1;
        let standing = Standing::Candidate;
        let connection =
            Connection { client, keys: None, is_first: false, has_query: false, standing };
        self.open.insert(id, connection);
        match self.limit_for(id) {
            None => self.get(id).standing = Standing::Admitted,
            Some(limit) if self.donor(id, limit).is_some() => {}
            Some(limit) => {
                self.open.remove(&id);
                return Err(Denial::Full(limit));
            }
        }
        Ok(id)
    }

    /// Notes the run that a connection belongs to, as far as it is known, and decides on a candidate.
    pub fn join(
        &mut self,
        id: ConnectionId,
        keys: Option<KeyDigest>,
        is_first: bool,
    ) -> Result<(), Denial> {
        let connection = self.get(id);
        (connection.keys, connection.is_first) = (keys, is_first);
        if connection.is_admitted() {
            return Ok(());
        }
        let Some(limit) = self.limit_for(id) else {
            self.reprieve_donor_of(id);
            self.get(id).standing = Standing::Admitted;
            return Ok(());
        };
        if let Standing::Heir(limit) = self.open[&id].standing {
            return Err(Denial::Wait(limit));
        }
        let donor = self.donor(id, limit).ok_or(Denial::Full(limit))?;
        self.get(donor).standing = Standing::Leaving { heir: id, limit };
        self.get(id).standing = Standing::Heir(limit);
        Err(Denial::Wait(limit))
    }

    /// The limit for which this connection must be closed before its next query, if any.
    pub fn must_leave(&self, id: ConnectionId) -> Option<Limit> {
        match self.open[&id].standing {
            Standing::Leaving { limit, .. } => Some(limit),
            _ => None,
        }
    }

    pub fn close(&mut self, id: ConnectionId) {
        if let Some(Connection { standing: Standing::Leaving { heir, .. }, .. }) =
            self.open.remove(&id)
        {
            self.get(heir).standing = Standing::Admitted;
        }
        self.reprieve_donor_of(id);
    }

    /// Half of the queries are kept for runs that have none, and half of those for clients that
    /// have none. Anonymous clients are told apart by their keys.
    pub fn start_query(&mut self, id: ConnectionId) -> Result<(), Denial> {
        let (own, most) = (&self.open[&id], self.most_queries);
        let allowed = if self.count(|other| other.has_query && other.run() == own.run()) > 0 {
            most / 2
        } else if self.count(|other| other.has_query && other.shares_name_with(own)) > 0 {
            most - most.div_ceil(4)
        } else {
            most
        };
        if self.queries() >= allowed {
            return Err(Denial::Full(Limit::Queries(most as u64)));
        }
        self.get(id).has_query = true;
        Ok(())
    }

    pub fn end_query(&mut self, id: ConnectionId) {
        self.get(id).has_query = false;
    }

    fn limit_for(&self, id: ConnectionId) -> Option<Limit> {
        let own = &self.open[&id];
        let counts = |&(&number, other): &(&ConnectionId, &Connection)| {
            number != id && other.standing != Standing::Candidate && other.shares_name_with(own)
        };
        if own.client.is_some() && self.open.iter().filter(counts).count() >= self.most_per_client {
            Some(Limit::ConnectionsPerClient(self.most_per_client as u64))
        } else {
            (self.admitted() >= self.most).then_some(Limit::Connections(self.most as u64))
        }
    }

    /// A connection whose end would lift `limit` for `id`: of the largest run, and idle if one is.
    fn donor(&self, id: ConnectionId, limit: Limit) -> Option<ConnectionId> {
        let (own, mut sizes) = (&self.open[&id], HashMap::<_, usize>::new());
        for other in self.open.values().filter(|other| other.keys.is_some()) {
            if matches!(other.standing, Standing::Admitted | Standing::Heir(_)) {
                *sizes.entry(other.run()).or_default() += 1;
            }
        }
        let size = |connection: &Connection| sizes.get(&connection.run()).copied().unwrap_or(0);
        let own_size = if own.is_first { 0 } else { size(own) };
        let can_give = |(_, other): &(&ConnectionId, &Connection)| {
            other.standing == Standing::Admitted
                && !other.is_first
                && size(other) >= own_size + 2
                && (matches!(limit, Limit::Connections(_)) || other.shares_name_with(own))
        };
        let donors = self.open.iter().filter(can_give);
        donors.max_by_key(|(_, other)| (size(other), !other.has_query)).map(|(&donor, _)| donor)
    }

    fn reprieve_donor_of(&mut self, id: ConnectionId) {
        for other in self.open.values_mut() {
            if matches!(other.standing, Standing::Leaving { heir, .. } if heir == id) {
                other.standing = Standing::Admitted;
            }
        }
    }

    fn count(&self, counts: impl Fn(&Connection) -> bool) -> usize {
        self.open.values().filter(|connection| counts(connection)).count()
    }

    fn get(&mut self, id: ConnectionId) -> &mut Connection {
        self.open.get_mut(&id).expect("an id is not used once it is closed")
    }
}

impl Connection {
    fn is_admitted(&self) -> bool {
        matches!(self.standing, Standing::Admitted | Standing::Leaving { .. })
    }

    fn run(&self) -> (Option<&str>, Option<KeyDigest>) {
        (self.client.as_deref(), self.keys)
    }

    fn shares_name_with(&self, other: &Self) -> bool {
        self.client.is_some() && self.client == other.client
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PER_CLIENT: Limit = Limit::ConnectionsPerClient(4);

    fn within(connections: usize, connections_per_client: usize) -> Connections {
        let limits =
            Limits { connections, connections_per_client, queries: 4, ..Limits::default() };
        Connections::new(&limits)
    }

    /// Opens a connection as a driver would, closing whichever must leave for it.
    fn open(all: &mut Connections, client: &str, keys: u8) -> Result<ConnectionId, Denial> {
        let id = all.arrive(Some(client))?;
        loop {
            match all.join(id, Some([keys; 32]), false) {
                Ok(()) => return Ok(id),
                Err(Denial::Wait(_)) => all.close(leaving(all)[0]),
                Err(denial) => {
                    all.close(id);
                    return Err(denial);
                }
            }
        }
    }

    fn leaving(all: &Connections) -> Vec<ConnectionId> {
        all.open.keys().copied().filter(|&id| all.must_leave(id).is_some()).collect()
    }

    fn size(all: &Connections, keys: u8) -> usize {
        all.count(|connection| connection.keys == Some([keys; 32]))
    }

    #[test]
    fn greedy_runs_end_with_even_shares_and_then_take_nothing() {
        let mut all = within(512, 32);
        for run in 0..5 {
            while open(&mut all, "acme", run).is_ok() {
                assert!(all.admitted() <= 32);
            }
        }
        let mut sizes = [0, 1, 2, 3, 4].map(|run| size(&all, run));
        sizes.sort();
        assert_eq!(sizes, [6, 6, 6, 7, 7]);
        let full = Err(Denial::Full(Limit::ConnectionsPerClient(32)));
        assert!((0..5).all(|run| open(&mut all, "acme", run) == full));
    }

    #[test]
    fn a_run_keeps_its_last_connection_and_the_refusal_names_the_limit() {
        let mut all = within(5, 4);
        (0..4).for_each(|run| assert!(open(&mut all, "acme", run).is_ok()));
        assert_eq!(all.arrive(Some("acme")), Err(Denial::Full(PER_CLIENT)));
        open(&mut all, "bolt", 4).unwrap();
        assert_eq!(all.arrive(None), Err(Denial::Full(Limit::Connections(5))));
    }

    #[test]
    fn only_the_limit_on_all_connections_takes_from_another_client() {
        let mut all = within(7, 4);
        (0..3).for_each(|_| assert!(open(&mut all, "bolt", 9).is_ok()));
        (0..4).for_each(|run| assert!(open(&mut all, "acme", run).is_ok()));
        assert_eq!(open(&mut all, "acme", 5), Err(Denial::Full(PER_CLIENT)));
        open(&mut all, "crux", 6).unwrap();
        assert_eq!((size(&all, 9), all.admitted()), (2, 7));
    }

    #[test]
    fn an_idle_connection_is_handed_over_unless_the_heir_leaves_first() {
        let mut all = within(512, 4);
        let held = [(); 4].map(|()| open(&mut all, "acme", 0).unwrap());
        [held[2], held[3]].into_iter().for_each(|id| all.start_query(id).unwrap());
        // A run with the same key file, known by its first connection.
        let heir = all.arrive(Some("acme")).unwrap();
        for _ in 0..2 {
            assert_eq!(all.join(heir, Some([0; 32]), true), Err(Denial::Wait(PER_CLIENT)));
            assert_eq!(leaving(&all), [held[1]]);
        }
        all.close(heir);
        assert_eq!((leaving(&all), all.admitted()), (vec![], 4));
    }

    #[test]
    fn queries_are_kept_for_runs_and_clients_that_have_none() {
        let mut all = within(512, 32);
        let mut start = |client, run| {
            let id = open(&mut all, client, run).unwrap();
            all.start_query(id).is_ok()
        };
        assert_eq!([start("acme", 0), start("acme", 0), start("acme", 0)], [true, true, false]);
        assert_eq!([start("acme", 1), start("acme", 2)], [true, false]);
        assert_eq!([start("bolt", 3), start("crux", 4)], [true, false]);
    }
}
