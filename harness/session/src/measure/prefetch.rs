//! Loading batches on threads of their own, ahead of the streams that will classify them.

use std::sync::Mutex;
use std::sync::mpsc::{self, IntoIter};
use std::thread::Scope;
use std::time::Duration;

use super::Workbench;
use super::schedule::Schedule;
use crate::Error;
use crate::pool::{lock, spawn};

/// Which thread loaded a batch ahead, and the clock's time when it began.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prefetch {
    pub loader: usize,
    pub start: Duration,
}

/// A whole input, ready to be copied into a stream's.
pub(super) struct Loaded {
    pub images: Vec<usize>,
    pub input: Vec<u8>,
    pub time: Duration,
    pub by: Prefetch,
}

impl Workbench<'_> {
    /// Starts `loaders` threads, which stay at most two batches each ahead and end when the iterator is dropped.
    pub(super) fn prefetch<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        loaders: usize,
        schedule: &'s Mutex<Schedule>,
        start: Duration,
    ) -> Result<IntoIter<Result<Loaded, Error>>, Error> {
        let (sender, receiver) = mpsc::sync_channel(loaders);
        for loader in 0..loaders {
            let sender = sender.clone();
            spawn(scope, move || {
                let next = || lock(schedule).next(self.clock.now() - start);
                let load = |images| self.load_ahead(loader, images, schedule).transpose();
                std::iter::from_fn(next).filter_map(load).all(|loaded| sender.send(loaded).is_ok());
            })?;
        }
        Ok(receiver.into_iter())
    }

    fn load_ahead(
        &self,
        loader: usize,
        mut images: Vec<usize>,
        schedule: &Mutex<Schedule>,
    ) -> Result<Option<Loaded>, Error> {
        let mut input = vec![0; self.model.signature().inputs[0].ty.bytes()];
        let time = self.load(&mut images, schedule, |images| self.source.fill(images, &mut input))?;
        Ok(time.map(|time| Loaded { images, input, time, by: Prefetch { loader, start: self.clock.now() - time } }))
    }
}
