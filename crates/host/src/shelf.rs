//! The last few answers of one kind, each cached under what it answers.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use portico_api::Problem;

use crate::{Cached, lock};

pub struct Shelf<K, T, const SIZE: usize>(Mutex<VecDeque<(K, Arc<Cached<T>>)>>);

impl<K, T, const SIZE: usize> Default for Shelf<K, T, SIZE> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, T: PartialEq + Send + Sync + 'static, const SIZE: usize> Shelf<K, T, SIZE> {
    /// `fetch` is kept only if the key is new.
    pub fn entry<F>(&self, key: K, fetch: impl Fn() -> F + Send + Sync + 'static) -> Arc<Cached<T>>
    where
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        let mut entries = lock(&self.0);
        let known = entries.iter().position(|(own, _)| *own == key).and_then(|index| entries.remove(index));
        let (key, cached) = known.unwrap_or_else(|| (key, Cached::new(fetch, || ()).into()));
        entries.push_front((key, cached.clone()));
        entries.truncate(SIZE);
        cached
    }

    pub fn invalidate(&self) {
        lock(&self.0).iter().for_each(|(_, cached)| cached.invalidate());
    }
}
