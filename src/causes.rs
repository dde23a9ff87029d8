//! An error with all that led to it, on one line.

use std::error::Error;
use std::{fmt, iter};

use itertools::Itertools;

/// Shows an error and its sources, for logs and for the audit.
#[derive(Debug)]
pub struct Causes<'a>(pub &'a (dyn Error + 'static));

impl fmt::Display for Causes<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = iter::successors(Some(self.0), |error| (*error).source());
        // Some libraries repeat the source in their own message.
        let messages = messages.map(ToString::to_string).coalesce(|outer, inner| {
            if outer.contains(&inner) { Ok(outer) } else { Err((outer, inner)) }
        });
        write!(formatter, "{}", messages.format(": "))
    }
}
