//! What a node does unasked: it writes and checks its files, applies retentions and deletions,
//! removes erased rows from its disk, ends claims and uploads that were abandoned, frees what
//! departed accounts hold, keeps its blobs complete, indexes rows, and embeds memory.

mod blobs;
mod deadlines;
mod departures;
mod embedding;
mod erasing;
mod files;
mod indexing;
mod scrubbing;

use std::sync::Arc;

use hubbub_cluster::GroupId;
use hubbub_store::shard::{Action, Command, ProjectRef};

use crate::leader::Leader;
use crate::node::Node;
use crate::request::seal_repeatable;

/// Never returns.
pub async fn run(node: Arc<Node>, leader: Arc<Leader>) {
    tokio::join!(
        files::checkpoint(&node),
        files::inspect(&node),
        erasing::run(&node),
        scrubbing::run(&node),
        deadlines::run(&node, &leader),
        departures::run(&node),
        embedding::run(&node),
        blobs::repair(&node),
        blobs::collect(&node),
        blobs::inspect(&node),
        indexing::run(&node),
    );
}

/// A command that is safe to repeat, for a shard that this node leads.
async fn propose(node: &Node, (group, project): (GroupId, ProjectRef), action: Action) {
    let _ = node.cluster.group(group).propose(seal_repeatable(Command { project, action })).await;
}
