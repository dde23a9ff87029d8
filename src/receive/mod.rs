//! The storage SCP.
