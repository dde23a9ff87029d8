//! A DICOM node that drafts chest CT reports. `docs/architecture.md` is the map of the code.

pub mod analysis;
pub mod causes;
pub mod cli;
pub mod config;
pub mod data_dir;
pub mod db;
pub mod deliver;
pub mod dimse;
pub mod eval;
pub mod input;
pub mod label;
pub mod labeller;
pub mod lungs;
pub mod model;
pub mod nn;
pub mod node;
pub mod outcome;
pub mod phantom;
pub mod pipeline;
pub mod receive;
pub mod report;
pub mod series;
pub mod spool;
pub mod sr;
pub mod table;
pub mod volume;
