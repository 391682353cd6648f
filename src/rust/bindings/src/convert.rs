//! Moving arguments and results between R and Rust.

use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use serde::de::DeserializeOwned;

pub type Outcome<T> = musscrat_core::Result<T>;

/// Reads a named R list into a Rust type. Vectors of strings must come as lists, and `NULL` is
/// `None`.
pub fn parse<T: DeserializeOwned>(list: &Robj) -> Outcome<T> {
    extendr_api::deserializer::from_robj(list).map_err(Failure::internal)
}

/// The inverse of [`parse`]. Every vector becomes a list, so this suits small values.
pub fn to_list(value: &impl serde::Serialize) -> Outcome<Robj> {
    extendr_api::serializer::to_robj(value).map_err(Failure::internal)
}

/// Returns a result to R's `from_rust()`, which raises a failure as a classed error. extendr's own
/// route for errors loses the class and reads the message as a C format string.
pub fn reply<T: Into<Robj>>(work: impl FnOnce() -> Outcome<T>) -> List {
    match work() {
        Ok(value) => list!(value = value.into()),
        Err(failure) => list!(kind = failure.kind, cause = failure.cause, remedy = failure.remedy),
    }
}

pub fn element(list: &Robj, name: &str) -> Outcome<Robj> {
    list.dollar(name).map_err(Failure::internal)
}

/// Anything but doubles counts as empty.
pub fn matrices(values: &[Robj]) -> Vec<&[f64]> {
    values.iter().map(|value| value.as_real_slice().unwrap_or_default()).collect()
}

pub fn field<T, V>(items: &[T], value: impl Fn(&T) -> V) -> Vec<V> {
    items.iter().map(value).collect()
}
