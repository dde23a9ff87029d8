//! The admin page, its API and its metrics, on a real node.

mod access;
mod browser;
mod dates;
mod guard;
mod monitoring;
mod search;
mod series;
mod site;
mod statistics;
