//! The HTTP server: sockets, their timeouts, the request log and shutdown.
//!
//! A connection that is slow to send its headers, or that stops reading its answer, is dropped.
//! Bodies have timeouts of their own, in `body`.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderName, HeaderValue, Method, Request, Response, header};
use axum::response::IntoResponse;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use metrics::counter;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smol_str::SmolStr;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::catch_panic::CatchPanicLayer;

use super::{Code, Problem};
use crate::value::{TicketId, excerpt};

/// The time to send a request's headers, which includes the idle time before them. Load balancers commonly reuse a
/// connection that has been idle for up to 60 s, and answer 502 if it is closed under them.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// How long a client may go without reading any of its answer.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: u64 = 30_000;
const BACKLOG: u32 = 8192;
const LINGER: Duration = Duration::from_secs(5);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub async fn listen(address: &str) -> io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit these.
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(WRITE_TIMEOUT))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `closing` is cancelled, and then a moment longer for the requests in hand.
pub async fn serve(listener: TcpListener, router: Router, closing: CancellationToken) {
    let router = router.layer(CatchPanicLayer::custom(|_| Problem::internal("a handler panicked").into_response()));
    let connections = TaskTracker::new();
    closing.run_until_cancelled(accept(listener, router, &connections, &closing)).await;
    connections.close();
    if timeout(SHUTDOWN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "cut off by the shutdown");
    }
}

async fn accept(listener: TcpListener, router: Router, connections: &TaskTracker, closing: &CancellationToken) {
    // Half of the descriptors are left for engines and the database.
    let slots = Arc::new(Semaphore::new((raise_open_files() / 2).min(MAX_CONNECTIONS) as usize));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                connections.spawn(serve_connection(stream, router.clone(), closing.child_token()).map(|()| drop(slot)));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

/// Returns the limit that holds afterwards.
fn raise_open_files() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    raised.map_or(limit.current, |()| limit.maximum).unwrap_or(u64::MAX)
}

async fn serve_connection(mut stream: TcpStream, router: Router, closing: CancellationToken) {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |request: Request<Incoming>| {
        let log = RequestLog::begin(&request);
        routes.call(request).map(|Ok(response)| Ok::<_, Infallible>(log.end(response)))
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(KEEP_ALIVE)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(&mut stream), service);
    let Some(ended) = closing.run_until_cancelled(&mut connection).await else {
        Pin::new(&mut connection).graceful_shutdown();
        return drop(connection.await);
    };
    drop(connection);
    let linger = async { timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await };
    match ended {
        // Closing on an unread body would reset the connection before the client has read why it was refused.
        Ok(()) => drop(closing.run_until_cancelled(linger).await),
        Err(error) => tracing::debug!(%error, "a connection broke"),
    }
}

/// What the log says of one request.
///
/// It holds copies: a part of the request would keep the whole buffer that it was read into, through a long wait.
struct RequestLog {
    id: HeaderValue,
    method: Method,
    path: SmolStr,
    began: Instant,
}

impl RequestLog {
    fn begin<B>(request: &Request<B>) -> Self {
        let given = request.headers().get(REQUEST_ID).filter(|id| id.len() <= 128);
        let copied = given.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok());
        let id = copied.unwrap_or_else(|| fastrand::u64(..).into());
        let path = excerpt(request.uri().path(), 512).into();
        Self { id, method: request.method().clone(), path, began: Instant::now() }
    }

    fn end<B>(self, mut response: Response<B>) -> Response<B> {
        let code = response.extensions().get::<Code>();
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = self.id.to_str().ok(),
                    ticket = self.ticket(&response).map(tracing::field::display),
                    method = %self.method,
                    path = self.path.as_str(),
                    status = response.status().as_u16(),
                    code = code.map(tracing::field::display),
                    took_ms = self.began.elapsed().as_micros() as f64 / 1e3,
                    "answered"
                )
            };
        }
        if let Some(code) = code {
            counter!(description: "Refused requests.", "hooke_problems_total", "code" => code.to_string()).increment(1);
        }
        match code {
            _ if response.status().is_server_error() => log!(warn),
            // A line for each of these would add to the load that they report.
            None | Some(Code::Overloaded) => log!(debug),
            Some(_) => log!(info),
        }
        response.headers_mut().insert(REQUEST_ID, self.id);
        response
    }

    /// The ticket that the request named or made. An attempt's id starts with its ticket's.
    fn ticket<B>(&self, response: &Response<B>) -> Option<TicketId> {
        let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        let path = location.unwrap_or(&self.path);
        let rest = path.strip_prefix("/v1/tickets/").or(path.strip_prefix("/v1/attempts/"))?;
        rest.split(['/', '-']).next()?.parse().ok()
    }
}
