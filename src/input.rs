//! Finds the series in files and folders.
