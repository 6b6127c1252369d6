use std::{collections::BTreeSet, time::Duration};

use hubbub_cluster::{ChangeError, SHARDS, Standing, Status};

use crate::site::{Site, eventually};

fn replicas_on(status: &Status, name: &str) -> usize {
    status.groups[1..].iter().filter(|group| group.replicas.iter().any(|held| held == name)).count()
}

impl Site {
    async fn settle_until(&self, test: impl Fn(&Status) -> bool) -> Status {
        eventually(async || {
            let status = self.settle().await;
            if test(&status) { Ok(status) } else { Err(status) }
        })
        .await
    }

    async fn expect_no_shards(&self, index: usize) {
        let is_empty = || self.node(index).toys[1..].iter().all(|toy| toy.ids().is_empty());
        eventually(async || is_empty().then_some(()).ok_or("a copy is left")).await;
    }
}

#[tokio::test]
async fn one_node_grows_to_three_and_to_five_and_shrinks_to_one() {
    let mut site = Site::new(5).await;
    (0..5).for_each(|index| site.peering(index).bootstrap_size = None);
    let peering = site.options[0].peering.take();
    site.start([0]).await;
    site.write(2).await;
    site.stop([0]).await;

    site.options[0].peering = peering;
    site.start(0..3).await;
    site.settle_until(|status| status.groups.iter().all(|group| group.replicas.len() == 3)).await;
    site.expect_copies(2).await;

    site.start(3..5).await;
    site.write(5).await;
    site.settle_until(|status| {
        let leaders: BTreeSet<_> = status.groups[1..].iter().map(|group| &group.leader).collect();
        let has_share = |index| (4..=5).contains(&replicas_on(status, &format!("n{index}")));
        (0..5).all(has_share) && leaders.len() == 5 && status.groups[0].replicas.len() == 5
    })
    .await;
    site.verify().await;

    for index in 0..4 {
        site.node(4).cluster.remove_node(&format!("n{index}"), Duration::MAX).await.unwrap();
        site.stop([index]).await;
        site.write(1).await;
    }
    site.stop([4]).await;
    site.options[4].peering = None;
    site.start([4]).await;
    site.verify().await;
}

#[tokio::test]
async fn replicas_spread_across_zones() {
    let mut site = Site::new(5).await;
    for (options, zone) in site.options.iter_mut().zip(["a", "a", "a", "b", "c"]) {
        options.zone = Some(zone.into());
    }
    site.start(0..5).await;
    let everywhere = |status: &Status, name| replicas_on(status, name) == usize::from(SHARDS);
    site.settle_until(|status| everywhere(status, "n3") && everywhere(status, "n4")).await;
}

#[tokio::test]
async fn a_drained_node_holds_nothing_until_it_is_resumed() {
    let mut site = Site::running(4).await;
    site.write(4).await;
    site.node(0).cluster.drain_node("N0", Duration::MAX).await.unwrap();
    let status = site.settle().await;
    assert_eq!(
        (replicas_on(&status, "n0"), status.nodes[0].standing),
        (0, Some(Standing::Drained))
    );
    site.expect_no_shards(0).await;
    site.stop([0]).await;
    site.start([0]).await;
    site.write(4).await;

    site.node(1).cluster.resume_node("n0").await.unwrap();
    site.node(1).cluster.drain_node("n1", Duration::MAX).await.unwrap();
    site.expect_copies(0).await;
    site.verify().await;
}

#[tokio::test]
async fn a_step_that_would_lose_a_majority_is_refused() {
    let mut site = Site::running(3).await;
    site.stop([2]).await;
    site.write(1).await;
    let cluster = site.node(0).cluster.clone();
    for refused in [
        cluster.drain_node("n1", Duration::MAX).await,
        cluster.remove_node("n0", Duration::MAX).await,
    ] {
        assert!(
            matches!(&refused, Err(ChangeError::Refused(why)) if why.contains("n2")),
            "{refused:?}"
        );
    }
    assert!(matches!(
        cluster.remove_node("n9", Duration::MAX).await,
        Err(ChangeError::UnknownNode(_))
    ));

    cluster.remove_node("n2", Duration::MAX).await.unwrap();
    assert_eq!(site.settle().await.nodes.len(), 2);
    site.start([2]).await;
    site.expect_unready(2, "was removed").await;
}

#[tokio::test]
async fn a_node_long_gone_has_its_replicas_rebuilt_elsewhere() {
    let mut site = Site::new(4).await;
    site.options
        .iter_mut()
        .for_each(|options| options.replace_after = Some(Duration::from_secs(1)));
    site.start(0..4).await;
    site.settle_until(|status| replicas_on(status, "n3") > 0).await;
    site.write(4).await;
    site.stop([0]).await;
    site.settle_until(|status| replicas_on(status, "n0") == 0).await;
    site.expect_copies(3).await;
    site.start([0]).await;
    site.settle_until(|status| replicas_on(status, "n0") > 0).await;
    site.verify().await;
}

#[tokio::test]
async fn a_rolling_upgrade_raises_the_rules_last_and_for_good() {
    let mut site = Site::running(3).await;
    for index in 0..3 {
        assert_eq!(site.any().cluster.rules(), 0);
        site.node(index).cluster.hand_over().await;
        site.stop([index]).await;
        site.write(1).await;
        site.options[index].rules = 1;
        site.start([index]).await;
        site.settle().await;
    }
    eventually(async || if site.node(0).cluster.rules() == 1 { Ok(()) } else { Err("old rules") })
        .await;
    site.stop([0]).await;
    site.options[0].rules = 0;
    let refusal = match site.try_start(0).await {
        Ok(()) => site.node(0).cluster.failed().await,
        Err(refusal) => refusal.to_string(),
    };
    assert!(refusal.contains("run a newer hubbub"), "{refusal}");
}
