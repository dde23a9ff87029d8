//! Received bytes, unchanged and durable.
