mod command;
mod rules;
mod tables;
mod trained;
