//! Failures that a user can cause, and can mend.

/// What went wrong and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// A snake_case name for the kind of failure. R raises it as class `musscrat_error_<kind>`.
    pub kind: &'static str,
    pub cause: String,
    pub remedy: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(kind: &'static str, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), remedy: remedy.into() }
    }

    /// A failure that no input should be able to cause.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(
            "internal",
            format!("Internal failure: {cause}."),
            "This is a fault in musscrat; please report it.",
        )
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.cause, self.remedy)
    }
}

impl std::error::Error for Error {}
