//! What only the host of a database can do. It also decides which files a statement may reach.

use std::sync::Arc;

use basalt_types::task::{Work, work};
use basalt_types::{Arrange, Result, bail, error};
use glob::{MatchOptions, Pattern};

use crate::ByteSource;

pub trait Host: Send + Sync {
    /// A registered name, a path or an address.
    fn open<'a>(&'a self, name: &'a str) -> Work<'a, Arc<dyn ByteSource>>;

    /// The names that may be opened, of files up to `depth` folders below `folder`, which is empty or ends in a slash.
    /// Each starts with `folder`.
    fn list<'a>(&'a self, folder: &'a str, depth: u32) -> Work<'a, Vec<String>>;

    fn create<'a>(&'a self, name: &'a str) -> Work<'a, Box<dyn NewFile>>;

    /// The next piece of a text as UTF-8, with U+FFFD for what is invalid. An empty piece ends the text.
    fn decode<'a>(&'a self, encoding: &'a str, bytes: Vec<u8>) -> Work<'a, Vec<u8>>;

    fn clusters(&self) -> Result<&dyn Clusters> {
        bail!(Unsupported, "only the JavaScript package has a client for Trino, so a cluster cannot be reached here")
    }
}

/// The Trino clusters that a host has attached, by name.
pub trait Clusters: Send + Sync {
    /// Gives the catalog and the default schema. Without options, it detaches.
    fn attach<'a>(
        &'a self,
        name: &'a str,
        options: Option<&'a [(String, String)]>,
    ) -> Work<'a, Option<(String, String)>>;

    /// A statement that `is_optional` ends without rows if the cluster refuses it.
    fn start<'a>(&'a self, name: &'a str, statement: String, is_optional: bool) -> Work<'a, Box<dyn Pages>>;

    /// Has a statement run when the call ends, even if it fails or is cancelled.
    fn run_at_end<'a>(&'a self, name: &'a str, statement: String) -> Work<'a, ()>;
}

/// The answer to a statement. Dropping it before the last page cancels that.
pub trait Pages: Send {
    fn next(&mut self) -> Work<'_, Page>;
}

pub struct Page {
    /// As the cluster sent it.
    pub json: Vec<u8>,
    /// Negative if unknown.
    pub fraction_done: f64,
    pub is_last: bool,
}

/// A file that takes the place of any other of its name only when it is saved.
pub trait NewFile: Send {
    fn write(&mut self, bytes: Vec<u8>) -> Work<'_, ()>;
    fn save(&mut self) -> Work<'_, ()>;
}

#[derive(Clone)]
pub struct NamedFile {
    /// Empty for the one source of a load.
    pub name: String,
    pub source: Arc<dyn ByteSource>,
}

/// Opens at least one file. Those that match a pattern come in the order of their names.
pub async fn open_all(host: &dyn Host, patterns: &[String]) -> Result<Vec<NamedFile>> {
    let mut files = Vec::new();
    for pattern in patterns {
        for name in expand(host, pattern).await? {
            files.push(NamedFile { source: host.open(&name).await?, name });
        }
    }
    if files.is_empty() {
        bail!(InvalidArgument, "the list of files to read is empty");
    }
    Ok(files)
}

/// A pattern that matches nothing is left as it is, so that the host says why it cannot be opened.
async fn expand(host: &dyn Host, pattern: &str) -> Result<Vec<String>> {
    const DEEPEST: u32 = 64;
    let literal = vec![pattern.to_owned()];
    let Some(wildcard) = pattern.find(['*', '?', '[']).filter(|_| !pattern.contains("://")) else { return Ok(literal) };
    let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind(['/', '\\']).map_or(0, |slash| slash + 1));
    let rest = rest.replace('\\', "/");
    let depth = if rest.contains("**") { DEEPEST } else { rest.matches('/').count() as u32 };
    let mut names = host.list(folder, depth).await?;
    if names.contains(&literal[0]) {
        return Ok(literal);
    }
    let matcher =
        Pattern::new(&rest).map_err(|cause| error!(InvalidArgument, "in the pattern '{pattern}', {}", cause.msg))?;
    let options =
        MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
    names.retain(|name| name.strip_prefix(folder).is_some_and(|rest| matcher.matches_with(rest, options)));
    names.arrange();
    names.dedup();
    Ok(if names.is_empty() { literal } else { names })
}

/// For work that nobody would fetch files for.
pub struct NoHost;

fn refuse<'a, T>() -> Work<'a, T> {
    work(async { bail!(Unsupported, "a file cannot be read here. Load it into a table first") })
}

impl Host for NoHost {
    fn open<'a>(&'a self, _: &'a str) -> Work<'a, Arc<dyn ByteSource>> {
        refuse()
    }

    fn list<'a>(&'a self, _: &'a str, _: u32) -> Work<'a, Vec<String>> {
        refuse()
    }

    fn create<'a>(&'a self, _: &'a str) -> Work<'a, Box<dyn NewFile>> {
        refuse()
    }

    fn decode<'a>(&'a self, _: &'a str, _: Vec<u8>) -> Work<'a, Vec<u8>> {
        refuse()
    }
}
