//! Where a task's `request` goes.

use reqwest::Method;
use url::Url;

use crate::workflow::ApiRequest;

/// Common servers refuse half of this.
const MAX_URL_BYTES: usize = 16 << 10;

/// A call to an API that knows nothing of Hooke.
#[derive(Debug)]
pub struct Route {
    pub method: Method,
    /// It starts with `/`, is percent-encoded, and may end in a query.
    pub path: String,
}

impl From<&ApiRequest> for Route {
    fn from(request: &ApiRequest) -> Self {
        let method = request.method.as_str().parse().expect("a template has one of HTTP's methods");
        Self { method, path: request.path.clone() }
    }
}

impl Route {
    /// The path follows the engine's own, and so does the query.
    pub(super) fn below(&self, engine: &Url) -> Result<Url, String> {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let base = engine.path().trim_end_matches('/');
        let queries: Vec<_> = engine.query().into_iter().chain([query]).filter(|part| !part.is_empty()).collect();
        let mut url = engine.clone();
        url.set_path(&format!("{base}{path}"));
        url.set_query(Some(queries.join("&")).filter(|query| !query.is_empty()).as_deref());
        if !url.path().strip_prefix(base).is_some_and(|rest| rest.starts_with('/')) {
            return Err("the request's path leads out of the engine's URL".into());
        }
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(format!("the request's URL is longer than the limit of {MAX_URL_BYTES} bytes"));
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(engine: &str, path: &str) -> Result<String, String> {
        Route { method: Method::GET, path: path.into() }.below(&engine.parse().unwrap()).map(Into::into)
    }

    #[test]
    fn a_path_and_its_query_follow_the_engines_own() {
        for (engine, path, url) in [
            ("http://a", "/b", "http://a/b"),
            ("http://a/v1", "/b/c%2Fd/", "http://a/v1/b/c%2Fd/"),
            ("http://a/v1/?key=k", "/b?q=x%26y", "http://a/v1/b?key=k&q=x%26y"),
            ("http://a/v1?key=k", "/", "http://a/v1/?key=k"),
            ("http://a/", "//b/c", "http://a//b/c"),
        ] {
            assert_eq!(join(engine, path).unwrap(), url);
        }
    }

    #[test]
    fn a_path_stays_below_the_engine_and_within_the_limit() {
        for path in ["/../b", "/%2e%2E/v12"] {
            assert!(join("http://a/v1", path).unwrap_err().contains("leads out"), "{path}");
        }
        assert!(join("http://a/", &format!("/?q={}", "x".repeat(MAX_URL_BYTES))).unwrap_err().contains("limit"));
    }
}
