mod command;
mod rules;
mod tables;
