//! The jobs that lead from received images to delivered reports.
