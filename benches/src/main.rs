//! Times the pool beside its peers.

fn main() {}
