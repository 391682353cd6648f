//! RevBayes's JSON lines, turned into the cells of a table.

use serde_json::Value;
use std::collections::HashMap;

pub enum JsonLine {
    Header,
    /// Names and cells, the iteration first.
    Sample(Vec<(String, String)>),
    Damaged,
}

pub fn read_line(line: &[u8]) -> JsonLine {
    let Ok(Value::Object(mut fields)) = serde_json::from_slice(line) else { return JsonLine::Damaged };
    let Some(iteration) = fields.remove("Iteration") else {
        let is_header = fields.get("format").is_some_and(|format| format == "MCON");
        return if is_header { JsonLine::Header } else { JsonLine::Damaged };
    };
    let mut cells = vec![("Iteration".to_string(), iteration.to_string())];
    let mut pending: Vec<(String, Value)> = fields.into_iter().rev().collect();
    while let Some((name, value)) = pending.pop() {
        // Names are repeated for every element, so they are kept short.
        let part = |key: &dyn std::fmt::Display| format!("{name:.200}[{key}]");
        match value {
            Value::Array(items) => {
                pending.extend(items.into_iter().enumerate().rev().map(|(i, v)| (part(&(i + 1)), v)))
            }
            Value::Object(items) => pending.extend(items.into_iter().rev().map(|(key, v)| (part(&key), v))),
            Value::String(text) => cells.push((name, text)),
            other => cells.push((name, other.to_string())),
        }
        if cells.len() + pending.len() > crate::formats::trace::MOST_COLUMNS {
            return JsonLine::Damaged;
        }
    }
    JsonLine::Sample(cells)
}

/// A sample's cells in the order of `names`; those that it lacks are empty.
pub fn in_order<'a>(cells: &'a [(String, String)], names: &[String]) -> Vec<&'a [u8]> {
    let by_name: HashMap<&str, &str> =
        cells.iter().map(|(name, cell)| (name.as_str(), cell.as_str())).collect();
    names.iter().map(|name| by_name.get(name.as_str()).unwrap_or(&"").as_bytes()).collect()
}
