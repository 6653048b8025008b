//! A ticket shows the client what an ordinary query would, and shows the server nothing.

use std::ops::ControlFlow::{Break, Continue};

use rand::Rng;
use silentwood_bfv::{Kernel, SlotwiseRing, rng};
use silentwood_core::layout::{Exchange, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow};

use super::pair::{Pair, sharded_pairs, sharded_pairs_with};
use super::sheets::{Watched, assert_ordinary_views, converse};
use super::statistics::{assert_uniform, assert_uniform_values};
use crate::client::sheet::Occupant;
use crate::client::ticket::BlankTicket;
use crate::residues;
use crate::server::Server;
use crate::streaming::{Streaming, Wanted};

/// The ticket of a curious client: pads of zero, and so shares that are the server's masks alone.
struct NoPads;

impl Occupant for NoPads {
    fn begin(&mut self, _: &SheetLayout, _: Round) {}

    fn give(&mut self, _: &Exchange, _: usize, inputs: &mut [u64]) {
        inputs.fill(0);
    }

    fn take_lock(&mut self, _: &SheetLock, _: usize, _: &[u64]) {}

    fn take(&mut self, _: &SheetLayout, _: &Exchange, _: usize, _: &mut [u64]) {}
}

/// A book that the server keeps: its number, and each ticket's shares.
fn book(pair: &Pair) -> (u64, Vec<Watched<NoPads>>) {
    let session = pair.session.sheets().unwrap();
    let (server, seed) = session.make_tickets();
    let mut client = pair.watched_sheet((0..SHEET_ROWS).map(|_| NoPads).collect());
    converse(&mut client, server);
    (session.keep(seed), client.into_occupants())
}

/// The tickets that a client makes with a server whose replies `forge` makes, given the public
/// keys so far.
fn forged_book(
    pair: &Pair,
    forge: impl Fn(&Exchange, &[Vec<u8>]) -> Vec<u8>,
) -> Vec<Watched<BlankTicket>> {
    let sheet = pair.sheet_client().sheet;
    let (mut client, mut keys) = (pair.watched_sheet(BlankTicket::book(&sheet)), Vec::new());
    for exchange in sheet.exchanges() {
        keys.extend(client.step(&[]).unwrap());
        let reply = forge(exchange, &keys);
        let mut left = exchange.replies();
        while left > 0 {
            // A fuse is shorter.
            let Wanted { count, bytes } = client.wanted().unwrap();
            client.step(&vec![reply[..bytes].to_vec(); count]).unwrap();
            left -= count;
        }
    }
    client.into_occupants()
}

#[test]
fn a_ticket_alone_is_uniform_and_with_its_replies_gives_the_ordinary_view() {
    for pair in sharded_pairs() {
        let (session, (number, tickets)) = (pair.session.sheets().unwrap(), book(&pair));
        let (sheet, keys) = (&*session.sheet, pair.model.schema().keys(&pair.row));
        for round in 0..2 {
            assert_uniform_values(
                "shares",
                &tickets.iter().flat_map(|t| t.view[round][..64].to_vec()).collect::<Vec<_>>(),
            );
        }
        assert_uniform("a score's share", 64, tickets.iter().map(|t| t.view[2][0] as usize % 64));

        let view = |(slot, ticket): (usize, &Watched<NoPads>)| {
            let (mut row, mut honouring) =
                (SheetRow::new(sheet, &keys), session.spend(number, slot..slot + 1));
            let round = |(exchanges, shares): (&Vec<Exchange>, &Vec<u32>)| {
                SheetRow::begin(&mut row, sheet, exchanges[0].round);
                let (mut message, mut view, reply);
                (message, view) = (Vec::new(), Vec::new());
                for exchange in exchanges {
                    let mut inputs = vec![0; exchange.inputs.len()];
                    SheetRow::give(&row, exchange.inputs.start, &mut inputs);
                    residues::write(exchange.modulus(), &inputs, &mut message);
                }
                (honouring, reply) = honouring.take().unwrap().step(&message).unwrap();
                let mut reply = &reply[..];
                for exchange in exchanges {
                    let (modulus, first) = (exchange.modulus(), exchange.outputs.start);
                    let outputs = residues::read(modulus, exchange.outputs.len(), &mut reply);
                    let add = |(output, &share): (u64, &u32)| modulus.add(output, share.into());
                    let mut outputs: Vec<_> =
                        outputs.into_iter().zip(&shares[first..]).map(add).collect();
                    SheetRow::take(&mut row, sheet, exchange, first, &mut outputs);
                    view.extend(outputs.iter().map(|&value| value as u32));
                }
                view
            };
            sheet.rounds[..2].iter().zip(&ticket.view).map(round).collect::<Vec<_>>()
        };
        let views: Vec<_> = tickets.iter().enumerate().map(view).collect();
        assert_ordinary_views(sheet, &views.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }
}

#[test]
fn a_ticket_is_honoured_once_and_only_where_it_was_made() {
    let [pair, _] = sharded_pairs();
    let (session, (number, _)) = (pair.session.sheets().unwrap(), book(&pair));
    let honours = |slots| session.spend(number, slots).is_some();
    session.draw_ahead(number, 6);
    // The first of these is dropped before its first message.
    assert_eq!([5..7, 6..7, 4..6, 4..5, 7..8].map(honours), [true, false, false, false, true]);
    assert!(!honours(SHEET_ROWS - 1..SHEET_ROWS + 1) && session.spend(number ^ 1, 9..10).is_none());

    let server = Server(pair.session.0.served.clone());
    let other = server.session(pair.client.evaluation_keys()).unwrap().sheets().unwrap();
    assert!(other.spend(number, 9..10).is_none() && other.issuer() != session.issuer());

    assert!(honours(8..SHEET_ROWS) && honours(0..4));
    assert!(!honours(0..1), "a book that is used up is forgotten, not begun again");
}

#[test]
fn what_the_client_sends_is_uniform_whatever_the_server_forges() {
    let ([plain, _], [guarded, _]) = (sharded_pairs(), sharded_pairs_with(true));
    // Zeros make every coin and every mark 1, and noise makes nearly all of them 0.
    let [zeros, noise]: [fn(&mut [u8]); 2] =
        [|bytes| bytes.fill(0), |bytes| rng().fill_bytes(bytes)];
    for (pair, forge) in [(&plain, zeros), (&plain, noise), (&guarded, zeros)] {
        let client = pair.sheet_client();
        let forged = |length| {
            let mut bytes = vec![0; length];
            forge(&mut bytes);
            bytes
        };
        let tickets = forged_book(pair, |exchange, _| forged(exchange.parameters.reply_bytes()));
        let sent = |ticket: Watched<BlankTicket>| {
            let (mut spending, mut message) =
                client.spend(vec![ticket.occupant.into_ticket()], std::slice::from_ref(&pair.row));
            let mut firsts = Vec::new();
            for exchanges in &client.sheet.rounds {
                assert_eq!(message.len(), residues::message_len(exchanges));
                let mut rest = &message[..];
                for exchange in exchanges {
                    firsts.extend(
                        &residues::read(exchange.modulus(), exchange.inputs.len(), &mut rest)[..2],
                    );
                }
                let mut reply = forged(spending.expected_bytes());
                // A stand-in that is not zero, or zeros would read as 65536.
                reply[0] = 1;
                match spending.step(&reply).unwrap() {
                    Continue(next) => (spending, message) = next,
                    Break(_) => break,
                }
            }
            firsts
        };
        let sent: Vec<Vec<u64>> = tickets.into_iter().map(sent).collect();
        for (a, b) in (0..sent[0].len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            assert_uniform(
                "two values",
                64,
                sent.iter().map(|row| (row[a] % 8 * 8 + row[b] % 8) as usize),
            );
            assert_uniform(
                "two tickets",
                8,
                sent.chunks(2).map(|two| ((two[0][a] ^ two[1][a]) % 8) as usize),
            );
        }
    }
}

#[test]
fn no_exchange_decrypts_under_the_key_of_another() {
    let [pair, _] = sharded_pairs();
    // Both shards have the same ring. Each is answered with zeros, under the first one's key.
    let forge = |exchange: &Exchange, keys: &[Vec<u8>]| {
        let Round::Paths = exchange.round else {
            return vec![0; exchange.parameters.reply_bytes()];
        };
        let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
        let hidden =
            ring.hide(ring.empty_sum(), |slots| slots.fill(0), &ring.read_key(&keys[1]).unwrap());
        hidden.to_bytes(ring.ring())
    };
    let tickets = forged_book(&pair, forge);
    let [first, second] =
        [0, 512].map(|at| Vec::from_iter(tickets.iter().map(|ticket| ticket.view[1][at])));
    assert!(first.iter().all(|&share| share == 0));
    assert_uniform_values("the second shard's shares", &second);
}
