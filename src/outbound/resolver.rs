//! Looks up the names of engines and subscribers.
//!
//! The system waits 5 s for a dead nameserver before it asks the next, which is longer than connecting
//! may take. So a name is looked up before the connection is begun, once for all calls that need it,
//! and while that takes long they go to the addresses found last time.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::address::callable;

/// The system does not tell a record's lifetime, so an answer is only trusted for this long.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// A lookup is slow once it has taken this long.
const SLOW_LOOKUP: Duration = Duration::from_millis(250);
/// How old an answer may be to stand in for a slow lookup.
const KEPT_FOR: Duration = Duration::from_secs(60);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);
const TOO_SLOW: &str = "the name does not resolve in time";

type Addresses = Result<Vec<SocketAddr>, &'static str>;
type LookUp = dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Resolver {
    look_up: Arc<LookUp>,
    hosts: Arc<Mutex<HashMap<String, watch::Sender<Host>>>>,
}

#[derive(Default)]
struct Host {
    /// When the lookup that is under way began.
    asked_at: Option<Instant>,
    answer: Option<(Instant, Addresses)>,
}

impl Host {
    fn answer_within(&self, age: Duration) -> Option<&Addresses> {
        self.answer.as_ref().filter(|(at, _)| at.elapsed() < age).map(|(_, answer)| answer)
    }
}

impl Resolver {
    pub fn system() -> Self {
        Self::new(Arc::new(|name| Box::pin(async move { Ok(tokio::net::lookup_host((name, 0)).await?.collect()) })))
    }

    pub fn new(look_up: Arc<LookUp>) -> Self {
        Self { look_up, hosts: Arc::default() }
    }

    pub async fn addresses(&self, name: &str, deadline: Instant) -> Addresses {
        let mut host = self.refreshed(name);
        let max_wait = if host.borrow().answer_within(KEPT_FOR).is_some() { SLOW_LOOKUP } else { LOOKUP_TIMEOUT };
        let asked_at = host.borrow().asked_at;
        if let Some(asked_at) = asked_at {
            let answered = host.wait_for(|host| host.asked_at.is_none());
            drop(timeout_at(deadline.min(asked_at + max_wait), answered).await);
        }
        host.borrow().answer_within(KEPT_FOR + SLOW_LOOKUP).cloned().unwrap_or(Err(TOO_SLOW))
    }

    /// Starts a lookup, unless one is under way or has just ended.
    fn refreshed(&self, name: &str) -> watch::Receiver<Host> {
        let mut hosts = self.hosts.lock();
        let host = hosts.get(name).cloned().unwrap_or_else(|| {
            hosts.retain(|_, host| {
                let host = host.borrow();
                host.asked_at.is_some() || host.answer_within(KEPT_FOR).is_some()
            });
            hosts.entry(name.to_owned()).or_default().clone()
        });
        let watcher = host.subscribe();
        if watcher.borrow().asked_at.is_none() && watcher.borrow().answer_within(FRESH_FOR).is_none() {
            host.send_modify(|host| host.asked_at = Some(Instant::now()));
            let lookup = (self.look_up)(name.to_owned());
            // In a task of its own, it serves the next call even if this one cannot wait for it.
            tokio::spawn(async move {
                let found = lookup.await.map_err(|_| "the name does not resolve");
                let answer = found.and_then(|found| callable(found.into_iter()));
                host.send_replace(Host { asked_at: None, answer: Some((Instant::now(), answer)) });
            });
        }
        watcher
    }
}

/// The client dials only what this gives it, so the address that was checked is the one that is called.
impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let found = resolver.addresses(name.as_str(), Instant::now() + LOOKUP_TIMEOUT).await?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
    use tokio::sync::oneshot;

    use super::*;

    /// A resolver whose lookups end when the test answers them.
    fn scripted() -> (Resolver, UnboundedReceiver<oneshot::Sender<&'static str>>) {
        let (ask, lookups) = unbounded_channel();
        let resolver = Resolver::new(Arc::new(move |_| {
            let (answer, answered) = oneshot::channel::<&str>();
            ask.send(answer).unwrap();
            Box::pin(async { Ok(vec![answered.await.map_err(io::Error::other)?.parse().unwrap()]) })
        }));
        (resolver, lookups)
    }

    async fn find(resolver: &Resolver) -> Result<String, &'static str> {
        resolver.addresses("engine", Instant::now() + LOOKUP_TIMEOUT).await.map(|found| found[0].to_string())
    }

    fn age(resolver: &Resolver) {
        resolver.hosts.lock()["engine"].send_modify(|host| host.answer.as_mut().unwrap().0 -= FRESH_FOR);
    }

    #[tokio::test]
    async fn a_slow_lookup_outlives_its_call_and_is_shared_by_the_next() {
        let (resolver, mut lookups) = scripted();
        assert_eq!(resolver.addresses("engine", Instant::now()).await, Err(TOO_SLOW));
        let answer = async { lookups.recv().await.unwrap().send("10.0.0.1:0").unwrap() };
        let (found, ()) = tokio::join!(join_all((0..50).map(|_| find(&resolver))), answer);
        assert_eq!(found, vec![Ok("10.0.0.1:0".into()); 50]);
        assert!(lookups.is_empty());
    }

    #[tokio::test]
    async fn the_last_answer_stands_in_until_the_next_has_come() {
        let (resolver, mut lookups) = scripted();
        let answer = async { lookups.recv().await.unwrap().send("10.0.0.1:0").unwrap() };
        tokio::join!(find(&resolver), answer).0.unwrap();
        for (next, expected) in [
            (Some("10.0.0.2:0"), Ok("10.0.0.2:0".into())),
            (None, Err("the name does not resolve")),
            (Some("169.254.1.1:0"), Err("the name has only link-local addresses, which are never called")),
        ] {
            let before = find(&resolver).await;
            age(&resolver);
            assert_eq!(find(&resolver).await, before);
            next.zip(lookups.recv().await).into_iter().for_each(|(next, lookup)| lookup.send(next).unwrap());
            resolver.refreshed("engine").wait_for(|host| host.asked_at.is_none()).await.unwrap();
            assert_eq!(find(&resolver).await, expected);
        }
    }
}
