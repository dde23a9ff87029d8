mod command;
mod rules;
pub mod tables;
mod trained;
