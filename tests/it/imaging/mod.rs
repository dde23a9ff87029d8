//! From files to a volume and to a model's input.

mod declines;
mod files;
mod folders;
mod geometry;
mod images;
mod limits;
mod nifti;
mod record;
mod resample;
mod syntaxes;
mod values;
