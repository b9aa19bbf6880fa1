//! Errors, worded for users.

use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Message(String),
    #[error("{path}: {source}")]
    File { path: String, source: std::io::Error },
    #[error("git: {}", .0.message())]
    Git(#[from] git2::Error),
    #[error("bad request: {0}")]
    Json(#[from] serde_json::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: names the file that an operation failed on.
pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Error + '_ {
    move |source| Error::File { path: path.display().to_string(), source }
}
