//! Why the private server cannot run.

use std::io;
use std::path::{Path, PathBuf};

const INSTALL: &str = "install PostgreSQL (`apt install postgresql`, `brew install postgresql`) or set DATABASE_URL";

#[derive(Debug, thiserror::Error)]
pub enum PrivateError {
    #[error("another Hooke is using {}; stop it, or choose another --data-dir", .0.display())]
    InUse(PathBuf),
    #[error("{} cannot be used: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{wanted} is not installed and could not be downloaded ({cause}); {INSTALL}")]
    NotInstalled { wanted: String, cause: String },
    #[error(
        "the PostgreSQL that was downloaded to {} cannot run on this machine ({cause}); add what it lacks, \
         or {INSTALL}. It is downloaded again only if that folder is removed",
        .folder.display()
    )]
    Unfit { folder: PathBuf, cause: String },
    #[error("the private PostgreSQL did not start: {0}")]
    Start(String),
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> PrivateError {
    move |cause| PrivateError::File { path: path.to_owned(), cause }
}
