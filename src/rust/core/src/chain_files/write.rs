//! Logs that Tracer opens.

use std::io::{Result, Write};

/// How the first line starts.
pub const LOG_MARK: &str = "# musscrat log";

/// `values` holds one column after another. Tracer needs whole, evenly spaced generations, and
/// Java's spelling of infinity. Numbers read back to the same bits.
pub fn write_log(
    mut out: impl Write,
    names: &[String],
    values: &[f64],
    first: u64,
    interval: u64,
) -> Result<()> {
    writeln!(out, "{LOG_MARK}, format 1")?;
    writeln!(out, "state\t{}", names.join("\t"))?;
    let n_rows = values.len() / names.len().max(1);
    for row in 0..n_rows {
        write!(out, "{}", first + row as u64 * interval)?;
        for &value in values[row..].iter().step_by(n_rows) {
            match value {
                f64::INFINITY => write!(out, "\tInfinity")?,
                f64::NEG_INFINITY => write!(out, "\t-Infinity")?,
                _ => write!(out, "\t{value:?}")?,
            }
        }
        writeln!(out)?;
    }
    out.flush()
}
