//! The settings of the node.
