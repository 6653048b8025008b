//! Sending rows to an explainer: all of them, or some, without showing the server which.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use silentwood_core::layout::SHEET_ROWS;

use super::{Client, Results};
use crate::net::error::Error;
use crate::{Prediction, binding};

/// How far one of two clients may run ahead. Either can then fill a sheet whatever the other waits for.
const LEAD: usize = 4 * SHEET_ROWS;

/// A row's tag, with its prediction and its explainer's.
type Both<T, E> = Result<Result<(T, Prediction, Prediction), E>, Error>;

impl Client {
    /// [`score`](Self::score), with each row also sent to an [`explainer`](Self::explainer).
    /// Neither waits for the other's results, so those cannot shift what it sends.
    pub fn score_and_explain<T, E, R>(
        &self,
        explainer: &Self,
        mut rows: R,
    ) -> Result<impl Iterator<Item = Both<T, E>> + use<T, E, R>, Error>
    where
        T: Send + 'static,
        E: Send + 'static,
        R: Iterator<Item = Result<(T, Vec<f64>), E>> + Send + 'static,
    {
        let ((to_score, scored), (to_explain, explained)) =
            (sync_channel(LEAD), sync_channel(LEAD));
        let copy = move || {
            while let Some(row) = rows.next() {
                let cells = row.as_ref().map(|(_, cells)| ((), cells.clone())).map_err(drop);
                let is_followed = rows.size_hint().0 > 0;
                if to_score.send((row, is_followed)).is_err()
                    || to_explain.send((cells, is_followed)).is_err()
                {
                    return;
                }
            }
        };
        let mut copier = Some(thread::Builder::new().spawn(copy).map_err(Error::Threads)?);
        let scores = self.score(Copied { rows: scored, is_followed: false })?;
        let mut both = scores.zip(explainer.score(Copied { rows: explained, is_followed: false })?);
        Ok(std::iter::from_fn(move || {
            // A copier that died must not pass for the end of the rows.
            let Some((score, explanation)) = both.next() else {
                return copier.take()?.join().err().map(|_| Err(Error::Panicked));
            };
            let joined = score.and_then(|score| match (score, explanation?) {
                (Ok((tag, score)), Ok(((), explanation))) => Ok(Ok((tag, score, explanation))),
                (Err(unreadable), _) => Ok(Err(unreadable)),
                (Ok(_), Err(())) => unreachable!("both got the same row"),
            });
            copier.take_if(|_| joined.is_err());
            Some(joined)
        }))
    }

    /// Scores rows that were chosen by their results, such as the declined ones, all in one go.
    ///
    /// Without a `count`, the server learns how many there are. With one, exactly that many are
    /// sent: rows beyond it get no result, and dummies, which have no tag, make up for too few.
    pub fn score_chosen<T: Send + 'static, E: Send + 'static>(
        &self,
        rows: Vec<Result<(T, Vec<f64>), E>>,
        count: Option<usize>,
    ) -> Result<Results<Option<T>, E>, Error> {
        let dummy = binding::dummy(self.scorer()?.manifest().schema());
        let count = count.unwrap_or(rows.len());
        let chosen = rows.into_iter().map(|row| row.map(|(tag, cells)| (Some(tag), cells)));
        self.score(
            chosen.chain(std::iter::repeat_with(move || Ok((None, dummy.clone())))).take(count),
        )
    }
}

/// Rows from another thread, with the size hint that they had there.
struct Copied<R> {
    rows: Receiver<(R, bool)>,
    is_followed: bool,
}

impl<R> Iterator for Copied<R> {
    type Item = R;

    fn next(&mut self) -> Option<R> {
        let row;
        (row, self.is_followed) = self.rows.recv().ok()?;
        Some(row)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.is_followed.into(), None)
    }
}
