//! Which program wrote a log. Many share a name for the first column, so that is not enough.

use super::names::unpacked;

/// `names` is the whole header.
pub fn program_of(names: &[String], file: &str) -> Option<&'static str> {
    let has = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
    let second = names.get(1).map_or("", String::as_str);
    match names.first()?.to_lowercase().as_str() {
        "gen" | "generation" if matches!(second, "LnL" | "lnLike") || unpacked(file).ends_with(".p") => {
            Some("MrBayes")
        }
        "iteration"
            if has(&["Posterior", "Likelihood", "Prior", "Replicate_ID"]) || file.contains("_run_") =>
        {
            Some("RevBayes")
        }
        "state" | "sample" if has(&["posterior", "joint", "likelihood", "prior"]) => Some("BEAST"),
        _ => None,
    }
}

/// Whether a log has the density that a program's main log always gives.
pub fn has_density(names: &[String]) -> bool {
    let is_density =
        |name: &str| ["posterior", "joint", "likelihood", "lnl"].contains(&name.to_lowercase().as_str());
    names.iter().any(|name| is_density(name))
}
