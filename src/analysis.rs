//! One series in, one draft or one reason out. The node and `ctscribe report` share it.
