//! The integration tests, as one binary.

mod admin;
mod dataset;
mod evaluation;
mod imaging;
mod impression;
mod labeller;
mod lungs;
mod model;
mod node;
mod phantom;
mod reports;
mod seq2seq;
mod training;
