//! One Newick tree, of any depth, from text without comments or a semicolon.

use super::words::{parse_real, take_quoted, take_symbol};
use std::borrow::Cow;

const MOST_NODES: usize = 4_000_000;
pub const TOO_LARGE: &str = "has over 4 million nodes, which is the limit";
const UNPAIRED: &str = "has parentheses that do not pair up";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node<'a> {
    /// The root is its own parent.
    pub parent: u32,
    pub n_children: u32,
    /// Only a fork's may be empty.
    pub label: Cow<'a, [u8]>,
    /// NaN if none is given.
    pub length: f64,
    /// SIMMAP's states along the branch with the time in each, in the order written.
    pub stays: Vec<(&'a [u8], f64)>,
}

#[derive(Debug, PartialEq)]
pub struct Fault<'a> {
    /// Completes "The tree ...".
    pub problem: &'static str,
    pub at: &'a [u8],
}

/// The nodes in preorder.
pub fn read_nodes(mut rest: &[u8]) -> Result<Vec<Node<'_>>, Fault<'_>> {
    let (whole, n_commas) = (rest, memchr::memchr_iter(b',', rest).count());
    if !rest.trim_ascii_start().starts_with(b"(") {
        return Err(Fault { problem: "does not start with a parenthesis", at: rest });
    }
    let mut nodes: Vec<Node> = Vec::with_capacity((2 * n_commas + 1).min(MOST_NODES));
    let mut fork = 0;
    loop {
        let index = nodes.len();
        if index == MOST_NODES {
            return Err(Fault { problem: TOO_LARGE, at: whole });
        }
        nodes.push(Node { parent: fork as u32, ..Node::default() });
        nodes[fork].n_children += u32::from(index > 0);
        if take_symbol(&mut rest, b'(') {
            fork = index;
            continue;
        }
        let start = rest;
        describe(&mut nodes[index], &mut rest)?;
        if nodes[index].label.is_empty() {
            let problem = if start.trim_ascii().is_empty() { UNPAIRED } else { "has a tip without a name" };
            return Err(Fault { problem, at: start });
        }
        while take_symbol(&mut rest, b')') {
            describe(&mut nodes[fork], &mut rest)?;
            if fork == 0 {
                return match rest.trim_ascii().first() {
                    None if nodes.iter().any(|node| node.n_children > 1) => Ok(nodes),
                    None => Err(Fault { problem: "has only one tip", at: whole }),
                    Some(_) => Err(unexpected(rest)),
                };
            }
            fork = nodes[fork].parent as usize;
        }
        if !take_symbol(&mut rest, b',') {
            return Err(unexpected(rest));
        }
    }
}

fn unexpected(at: &[u8]) -> Fault<'_> {
    let problem = match at.trim_ascii().first() {
        None | Some(b')' | b',') => UNPAIRED,
        Some(b'[' | b']') => "has a bracket with no partner",
        Some(b'(') => "lacks a comma or a semicolon",
        Some(_) => "lacks a comma, or has a quotation mark with no partner",
    };
    Fault { problem, at }
}

/// Takes a node's label and length.
fn describe<'a>(node: &mut Node<'a>, rest: &mut &'a [u8]) -> Result<(), Fault<'a>> {
    node.label = take_quoted(rest).map_or_else(|| unwrapped(take_field(rest)), Cow::Owned);
    let at = *rest;
    node.length = match take_symbol(rest, b':') {
        true => take_length(node, rest)
            .ok_or(Fault { problem: "has a branch length that is not a number", at })?,
        false => f64::NAN,
    };
    Ok(())
}

fn take_field<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let end = rest.iter().position(|byte| matches!(byte, b'(' | b')' | b',' | b':' | b'[' | b']'));
    let field;
    (field, *rest) = rest.split_at(end.unwrap_or(rest.len()));
    field.trim_ascii()
}

/// A line may break anywhere, and a name without quotes keeps single spaces.
fn unwrapped(field: &[u8]) -> Cow<'_, [u8]> {
    if !field.iter().any(u8::is_ascii_whitespace) {
        return Cow::Borrowed(field);
    }
    let joined: Vec<u8> = field.iter().copied().filter(|&byte| byte != b'\n').collect();
    let words: Vec<&[u8]> = joined.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    Cow::Owned(words.join(&b' '))
}

fn number(field: &[u8]) -> Option<f64> {
    parse_real(field).or_else(|| parse_real(&unwrapped(field.trim_ascii())))
}

/// A number; or `{a,1:b,2}`, or `[&map={a,1,b}]3`, where the last state takes the time that is left.
fn take_length<'a>(node: &mut Node<'a>, rest: &mut &'a [u8]) -> Option<f64> {
    if let Ok((length, used)) = fast_float2::parse_partial(*rest)
        && matches!(rest.get(used), Some(b',' | b')'))
    {
        *rest = &rest[used..];
        return Some(length);
    }
    let start = rest.trim_ascii_start();
    let Some(inside) = start.strip_prefix(b"{").or(start.strip_prefix(b"[&map={")) else {
        return number(take_field(rest));
    };
    let end = memchr::memchr(b'}', inside)?;
    *rest = &inside[end + 1..];
    let mut fields = inside[..end].split(|byte| matches!(byte, b',' | b':'));
    let mut length = 0.0;
    while let Some(state) = fields.next().map(<[u8]>::trim_ascii) {
        let time = match fields.next() {
            Some(time) => number(time)?,
            None if take_symbol(rest, b']') => {
                // The times are rounded, so their sum may pass the length by a little.
                let whole = number(take_field(rest)).filter(|&whole| length <= whole * 1.001 + 1e-6)?;
                (whole - length).max(0.0)
            }
            None => return None,
        };
        length += time;
        node.stays.push((state, time));
    }
    node.stays.iter().all(|stay| !stay.0.is_empty() && stay.1 >= 0.0).then_some(length)
}
