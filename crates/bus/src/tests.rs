//! What cannot be done to a node from outside.

use std::time::Duration;

use hubbub_model::Connection;
use hubbub_model::ops::{Common, Join, PullMessages, SendMessage};

use crate::{Bus, Options, replicas};

#[tokio::test]
async fn the_wal_and_the_store_pass_openrafts_storage_suite() {
    hubbub_cluster::testing::storage_suite(|folder| replicas::lone_shard(folder).unwrap()).await;
}

#[tokio::test]
async fn callers_do_not_notice_actors_that_panic() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { admin_token: Some("token".into()), ..Options::new(folder.path()) };
    let bus = Bus::start(options).await.unwrap();
    bus.ready().await;
    let join = async |agent: &str| {
        let connection = Connection { agent: agent.parse().ok(), ..Connection::default() };
        let caller = bus.authenticate("token", connection).await.unwrap();
        bus.call(&caller, Common::default(), Join::default()).await.unwrap();
        caller
    };
    let (sender, reader) = (join("sender").await, join("reader").await);

    let mut cursor = None;
    for round in 1..=20 {
        let pull = PullMessages { cursor, wait_ms: Some(50_000), ..PullMessages::default() };
        let send = async {
            while !bus.0.leader.is_anyone_pulling() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            // The send joins the room's mailbox behind the panic.
            bus.0.leader.panic_actors();
            let message = SendMessage { body: "hello".into(), ..SendMessage::default() };
            bus.call(&sender, Common::default(), message).await
        };
        let (page, sent) =
            tokio::try_join!(bus.call(&reader, Common::default(), pull), send).unwrap();
        assert_eq!(sent.seq, round);
        assert_eq!(Vec::from_iter(page.messages.iter().map(|row| row.seq)), [round]);
        cursor = Some(page.next_cursor);
    }
    bus.shutdown().await;
}
