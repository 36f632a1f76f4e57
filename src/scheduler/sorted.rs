//! A sorted map for indexes in which it is mostly the first key that changes.

use std::collections::BTreeMap;

/// The first entry is kept outside the tree, so while it stays first it is changed in place.
pub struct Sorted<K, V> {
    first: Option<(K, V)>,
    rest: BTreeMap<K, V>,
}

impl<K, V> Default for Sorted<K, V> {
    fn default() -> Self {
        Self { first: None, rest: BTreeMap::new() }
    }
}

impl<K: Ord + Copy, V: Clone> Sorted<K, V> {
    pub fn first(&self) -> Option<(K, &V)> {
        self.first.as_ref().map(|(key, value)| (*key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.first.iter().map(|(key, _)| key).chain(self.rest.keys()).copied()
    }

    /// Moves a value from one key to another. Either may be absent.
    #[inline]
    pub fn rekey(&mut self, old: Option<K>, new: Option<K>, value: &V) {
        if old != new {
            self.replace(old, new, value);
        }
    }

    fn replace(&mut self, old: Option<K>, new: Option<K>, value: &V) {
        let kept = match self.first.take_if(|(first, _)| Some(*first) == old) {
            Some((_, value)) => Some(value),
            None => old.and_then(|old| self.rest.remove(&old)),
        };
        if let Some(new) = new {
            let value = kept.unwrap_or_else(|| value.clone());
            if self.keys().next().is_none_or(|least| new < least) {
                self.rest.extend(self.first.replace((new, value)));
            } else {
                self.rest.insert(new, value);
            }
        }
        if self.first.is_none() {
            self.first = self.rest.pop_first();
        }
    }
}
