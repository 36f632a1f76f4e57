//! A cache that is bounded by the bytes of its values.

use std::hash::Hash;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use rustc_hash::FxBuildHasher;

pub type ByteCache<K, V> = Cache<K, V, ByBytes<V>, FxBuildHasher>;

#[derive(Clone)]
pub struct ByBytes<V>(fn(&V) -> usize);

impl<K, V> Weighter<K, V> for ByBytes<V> {
    fn weight(&self, _: &K, value: &V) -> u64 {
        self.0(value) as u64
    }
}

/// It has one shard, because a value that outweighs its shard would not be kept.
pub fn byte_cache<K: Eq + Hash, V: Clone>(items: usize, bytes: u64, size: fn(&V) -> usize) -> ByteCache<K, V> {
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(items).weight_capacity(bytes).build();
    let options = options.expect("both capacities are given");
    Cache::with_options(options, ByBytes(size), FxBuildHasher, DefaultLifecycle::default())
}
