//! The cluster's folder, and the server that runs in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::error::{PrivateError, at};
use super::programs::Programs;

const USER: &str = "hooke";
const PORT: u16 = 5432;
const SOCKET: &str = ".s.PGSQL.5432";
const PID_FILE: &str = "postmaster.pid";
/// The longest socket path that both Linux and macOS take.
const SOCKET_PATH_BYTES: usize = 103;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A server refuses to start until the last one's sessions have noticed its death.
const RESTART_TIMEOUT: Duration = Duration::from_secs(5);
/// SQLSTATE of a server that is starting, recovering or stopping.
const CANNOT_CONNECT_NOW: &str = "57P03";

/// Given at every start, so that no file can turn them off.
const FIXED: [&str; 5] =
    ["fsync=on", "synchronous_commit=on", "listen_addresses=", "unix_socket_directories=.", "port=5432"];

/// Written once, and the operator's to change.
const TUNING: &str = "
# Hooke: a write-heavy queue on a small machine.
shared_buffers = 256MB
max_wal_size = 2GB
checkpoint_timeout = 15min
autovacuum_naptime = 10s
jit = off
max_parallel_workers_per_gather = 0
# Keep tickets' data and secrets out of the log.
log_error_verbosity = terse
log_min_error_statement = panic
log_checkpoints = off
";

#[derive(Debug)]
pub struct Cluster {
    folder: Folder,
    programs: PathBuf,
    log: PathBuf,
}

impl Cluster {
    /// Creates the cluster if there is none.
    pub async fn open(data_dir: &Path) -> Result<Self, PrivateError> {
        let path = data_dir.join("postgres");
        let version_file = path.join("PG_VERSION");
        let version = match fs::read_to_string(&version_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(at(&version_file))?),
        };
        let programs = Programs::find(version.as_deref().map(str::trim), data_dir).await?;
        if version.is_none() {
            create(&path, &programs).await?;
        }
        let folder = Folder::open(&path).await.map_err(at(&path))?;
        Ok(Self { folder, programs: programs.bin, log: data_dir.join("postgres.log") })
    }

    pub fn options(&self) -> PgConnectOptions {
        let options = PgConnectOptions::new_without_pgpass().socket(self.folder.short_path()).port(PORT);
        options.username(USER).database("postgres").ssl_mode(PgSslMode::Disable)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    pub fn is_listening(&self) -> bool {
        UnixStream::connect(self.folder.short_path().join(SOCKET)).is_ok()
    }

    /// Waits until a server takes connections, and returns it if it had to be started.
    pub async fn bring_up(&self) -> Result<Option<Child>, PrivateError> {
        let mut server: Option<Child> = None;
        let mut first_exit = None;
        loop {
            match self.options().connect().await {
                Ok(connection) => {
                    let _ = connection.close().await;
                    return Ok(server);
                }
                Err(sqlx::Error::Database(refusal)) if refusal.code().as_deref() != Some(CANNOT_CONNECT_NOW) => {
                    return Err(PrivateError::Start(refusal.to_string()));
                }
                Err(sqlx::Error::Io(cause)) if cause.kind() == io::ErrorKind::InvalidInput => {
                    return Err(at(&self.folder.path)(cause));
                }
                Err(_) => {}
            }
            if server.take_if(|child| !matches!(child.try_wait(), Ok(None))).is_some() {
                if first_exit.get_or_insert_with(Instant::now).elapsed() > RESTART_TIMEOUT {
                    return Err(PrivateError::Start(self.last_log_line()));
                }
                sleep(RESTART_TIMEOUT / 20).await;
            }
            if server.is_none() && !self.is_listening() {
                server = Some(self.spawn()?);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn spawn(&self) -> Result<Child, PrivateError> {
        // After a reboot the process id in these may be a stranger's, which PostgreSQL would take for a
        // live server. Its shared memory still keeps a second server out while any old session lives.
        for stale in [PID_FILE, &format!("{SOCKET}.lock")] {
            let _ = fs::remove_file(self.folder.path.join(stale));
        }
        let log = File::options().create(true).append(true).mode(0o600).open(&self.log).map_err(at(&self.log))?;
        let program = self.program("postgres");
        let spawned = self.folder.spawn(&program, |command| {
            // In a process group of its own, Ctrl-C does not reach it before Hooke has finished.
            command.args(FIXED.iter().flat_map(|setting| ["-c", setting])).stderr(log).process_group(0)
        });
        spawned.map_err(at(&program))
    }

    fn last_log_line(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let fatal = log.lines().rev().take(10).find(|line| line.contains("FATAL") || line.contains("PANIC"));
        format!("{} (see {})", fatal.or(log.lines().last()).unwrap_or("it said nothing"), self.log.display())
    }

    /// A fast shutdown: sessions end, and a checkpoint is written.
    pub fn ask_to_stop(&self) {
        let pid_file = fs::read_to_string(self.folder.path.join(PID_FILE)).unwrap_or_default();
        let pid = pid_file.lines().next().and_then(|line| line.parse().ok()).filter(|&pid| pid > 0);
        if let Some(pid) = pid.and_then(Pid::from_raw).filter(|_| self.is_listening()) {
            let _ = kill_process(pid, Signal::INT);
        }
    }

    pub async fn stopped(&self) {
        while self.is_listening() {
            sleep(POLL_INTERVAL).await;
        }
        // It removes this file a moment after closing its socket, unless it was killed.
        let pid_file = self.folder.path.join(PID_FILE);
        let deadline = Instant::now() + POLL_INTERVAL * 50;
        while pid_file.exists() && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// Builds the cluster aside and renames it, so that an interrupted first start leaves no half of one.
async fn create(path: &Path, programs: &Programs) -> Result<(), PrivateError> {
    let draft = path.with_extension("new");
    let _ = fs::remove_dir_all(&draft);
    fs::DirBuilder::new().mode(0o700).create(&draft).map_err(at(&draft))?;
    let folder = Folder::open(&draft).await.map_err(at(&draft))?;
    let initdb = programs.bin.join("initdb");
    let arguments = ["--username", USER, "--auth=trust", "--encoding=UTF8", "--no-locale"];
    let child = folder.spawn(&initdb, |command| command.args(arguments).stderr(Stdio::piped()).kill_on_drop(true));
    let output = child.map_err(at(&initdb))?.wait_with_output().await.map_err(at(&initdb))?;
    if !output.status.success() {
        return Err(programs.unfit(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    let finish = || {
        let mut settings = File::options().append(true).open(draft.join("postgresql.conf"))?;
        settings.write_all(TUNING.as_bytes())?;
        settings.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.join(".."))?.sync_all()
    };
    finish().map_err(at(path))
}

/// An open folder. Linux names it by its descriptor, however long or well guarded its path is.
#[derive(Debug)]
struct Folder {
    path: PathBuf,
    handle: File,
    /// The user and group to run as when Hooke is root, which PostgreSQL refuses to be.
    owner: Option<(u32, u32)>,
}

impl Folder {
    async fn open(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        let metadata = handle.metadata()?;
        let owner = match (geteuid().is_root(), metadata.uid()) {
            (false, _) => None,
            (true, 0) => {
                let (user, group) = unprivileged().await;
                hand_over(path, user, group)?;
                Some((user, group))
            }
            (true, user) => Some((user, metadata.gid())),
        };
        Ok(Self { path: path.to_owned(), handle, owner })
    }

    fn short_path(&self) -> PathBuf {
        if self.path.join(SOCKET).as_os_str().len() > SOCKET_PATH_BYTES && cfg!(target_os = "linux") {
            return format!("/proc/{}/fd/{}", std::process::id(), self.handle.as_raw_fd()).into();
        }
        self.path.clone()
    }

    /// Runs one of PostgreSQL's programs on this folder.
    fn spawn(&self, program: &Path, set_up: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").env("PGDATA", &self.path).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let _inherited: OwnedFd;
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
            if cfg!(target_os = "linux") {
                // That user may not pass through the folders above, such as /root.
                _inherited = rustix::io::dup(&self.handle)?;
                command.env("PGDATA", format!("/proc/self/fd/{}", _inherited.as_raw_fd()));
            }
        }
        set_up(&mut command).spawn()
    }
}

/// The `postgres` user and group, or else nobody's.
async fn unprivileged() -> (u32, u32) {
    const NOBODY: u32 = 65_534;
    let id = async |which| {
        let output = Command::new("id").args([which, "postgres"]).output().await.ok()?;
        String::from_utf8_lossy(&output.stdout).trim().parse().ok()
    };
    id("-u").await.zip(id("-g").await).unwrap_or((NOBODY, NOBODY))
}

/// A cluster that root has copied, as from a backup, is root's throughout.
fn hand_over(path: &Path, user: u32, group: u32) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        for entry in fs::read_dir(path)? {
            hand_over(&entry?.path(), user, group)?;
        }
    }
    std::os::unix::fs::lchown(path, Some(user), Some(group))
}
