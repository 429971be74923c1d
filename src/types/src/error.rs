//! The one error type, with the stable codes that clients match on.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms of what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCode {
    /// The text is not SQL.
    Syntax,
    /// Valid SQL, or an option, that Basalt does not implement.
    Unsupported,
    UnknownTable,
    UnknownColumn,
    UnknownFunction,
    AmbiguousName,
    AlreadyExists,
    /// No operator or function takes these types.
    TypeMismatch,
    /// The statement parses but has no meaning, such as a column that is neither grouped nor aggregated.
    InvalidQuery,
    /// A parameter, option or function argument has a value that is not allowed.
    InvalidArgument,
    /// A value cannot be read as the type asked for.
    Conversion,
    Overflow,
    DivisionByZero,
    /// A scalar subquery gave more than one row.
    Cardinality,
    Constraint,
    /// A statement that does not fit the state of the transaction, such as COMMIT without BEGIN.
    Transaction,
    /// A write waited too long for an open transaction.
    LockTimeout,
    InvalidFile,
    /// Input is past a stated limit of size or nesting.
    LimitExceeded,
    OutOfMemory,
    Cancelled,
    /// A stream was left unread for too long.
    Expired,
    /// The disk or the quota has no room for a commit.
    StorageFull,
    /// SQL names a file or an address that it has not been allowed to reach.
    Forbidden,
    /// The host could not read or write a file.
    Io,
    /// Stored bytes, a backup or a stream of changes are damaged.
    Corrupt,
    /// A later version of Basalt wrote the data.
    NewerFormat,
    WrongKey,
    /// Another process has the database open.
    Locked,
    /// A write to a replica.
    ReadOnly,
    /// A stream of changes leaves out commits that the replica lacks.
    ReplicationGap,
    /// A replica's commits are not those of the database that it is to follow.
    ForeignHistory,
    /// A bug in Basalt.
    Internal,
}

impl ErrorCode {
    /// The code as clients see it. These names never change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "SYNTAX",
            Self::Unsupported => "UNSUPPORTED",
            Self::UnknownTable => "UNKNOWN_TABLE",
            Self::UnknownColumn => "UNKNOWN_COLUMN",
            Self::UnknownFunction => "UNKNOWN_FUNCTION",
            Self::AmbiguousName => "AMBIGUOUS_NAME",
            Self::AlreadyExists => "ALREADY_EXISTS",
            Self::TypeMismatch => "TYPE_MISMATCH",
            Self::InvalidQuery => "INVALID_QUERY",
            Self::InvalidArgument => "INVALID_ARGUMENT",
            Self::Conversion => "CONVERSION",
            Self::Overflow => "OVERFLOW",
            Self::DivisionByZero => "DIVISION_BY_ZERO",
            Self::Cardinality => "CARDINALITY",
            Self::Constraint => "CONSTRAINT",
            Self::Transaction => "TRANSACTION",
            Self::LockTimeout => "LOCK_TIMEOUT",
            Self::InvalidFile => "INVALID_FILE",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
            Self::OutOfMemory => "OUT_OF_MEMORY",
            Self::Cancelled => "CANCELLED",
            Self::Expired => "EXPIRED",
            Self::StorageFull => "STORAGE_FULL",
            Self::Forbidden => "FORBIDDEN",
            Self::Io => "IO",
            Self::Corrupt => "CORRUPT",
            Self::NewerFormat => "NEWER_FORMAT",
            Self::WrongKey => "WRONG_KEY",
            Self::Locked => "LOCKED",
            Self::ReadOnly => "READ_ONLY",
            Self::ReplicationGap => "REPLICATION_GAP",
            Self::ForeignHistory => "FOREIGN_HISTORY",
            Self::Internal => "INTERNAL",
        }
    }
}

/// A place in SQL text. Both numbers start at 1; columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[cfg(not(target_family = "wasm"))]
pub type Error = Failure;
/// One pointer wide, since every `?` holds the code that copies an error, and that is 3% of the download.
/// So the engine builds errors with [`error!`] and the methods of [`Failure`], which suit both forms.
#[cfg(target_family = "wasm")]
pub type Error = Box<Failure>;

/// What an [`Error`] says.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: ErrorCode,
    /// Names the cause and, where there is one, the likely fix.
    pub message: String,
    pub position: Option<Position>,
}

impl Failure {
    #[cold]
    #[allow(clippy::useless_conversion, reason = "it boxes the failure in WebAssembly")]
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Error {
        Self { code, message: message.into(), position: None }.into()
    }

    #[cold]
    #[inline(never)]
    pub fn formatted(code: ErrorCode, message: std::fmt::Arguments) -> Error {
        Self::new(code, std::fmt::format(message))
    }

    pub fn reword(mut self: Error, new_message: impl FnOnce(String) -> String) -> Error {
        self.message = new_message(std::mem::take(&mut self.message));
        self
    }

    /// For an error in other text than the statement's.
    pub fn without_position(mut self: Error) -> Error {
        self.position = None;
        self
    }

    /// Sets the position, unless a more exact one is there already.
    pub fn at(mut self: Error, position: impl Into<Option<Position>>) -> Error {
        self.position = self.position.or(position.into());
        self
    }

    /// Adds "Did you mean …?" when one of `candidates` is close to `name`.
    pub fn suggest<'a>(mut self: Error, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
        if let Some(near) = nearest_name(name, &mut candidates.into_iter()) {
            self.message = format!("{}. Did you mean \"{near}\"?", self.message.trim_end_matches('.'));
        }
        self
    }
}

/// Builds an [`Error`] from a code and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => { $crate::Failure::formatted($crate::ErrorCode::$code, format_args!($($message)+)) };
}

/// Returns early with an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => { return Err($crate::error!($($arguments)+)) };
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest_name<'a>(name: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 256;
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let name = name.to_lowercase();
    let allowed = name.chars().count().div_ceil(3).min(4);
    candidates
        .filter(|candidate| candidate.len() <= LONGEST_COMPARED)
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&name, &lower);
            (distance <= allowed || (name.len() >= 3 && lower.contains(&name))).then_some((distance, candidate))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
