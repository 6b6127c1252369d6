//! What a node does unasked: it writes and checks its files, applies retentions and deletions, and
//! removes erased rows from its disk.

mod erasing;
mod files;
mod scrubbing;

use std::sync::Arc;

use crate::node::Node;

/// Never returns.
pub async fn run(node: Arc<Node>) {
    tokio::join!(
        files::checkpoint(&node),
        files::inspect(&node),
        erasing::run(&node),
        scrubbing::run(&node),
    );
}
