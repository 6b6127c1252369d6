//! What `/metrics` and OTLP tell of a node.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn a_scrape_takes_any_token_or_a_port_of_its_own() {
    let port = Port::claim();
    let node = Node::new().env("HUBBUB_METRICS_LISTEN", &port.address()).started();
    assert_eq!(node.status("/metrics"), Some(401));
    let narrow = node.rest(&node.token(json!({"account": "scraper", "scopes": ["files:read"]})));
    assert_eq!(narrow.scrape().sum("hubbub_ready", &[]), 1.0);

    let open = get(&format!("{}/metrics", port.url())).unwrap();
    assert_eq!(Scrape(open.into_body()).sum("hubbub_ready", &[]), 1.0);
    Caller::rest(&port.url(), ADMIN_TOKEN).fails("whoami", json!({}), "not_found");
}

#[test]
fn metrics_follow_calls_backlogs_and_waits() {
    let node = Node::start();
    let (kim, lee) = (node.agent("kim", "lead"), node.agent("lee", "dev"));
    let now = |metric: &str, labels: &[&str]| node.admin().scrape().sum(metric, labels);
    kim.say("one");
    kim.say("two");
    kim.fails("send", json!({"body": "three", "wrong": 1}), "invalid_argument");
    node.mcp("not-a-token").fails("whoami", json!({}), "unauthenticated");
    assert_eq!(now("hubbub_calls_total", &["tool=send", "code=ok"]), 2.0);
    assert_eq!(now("hubbub_calls_total", &["tool=send", "code=invalid_argument"]), 1.0);
    assert_eq!(now("hubbub_calls_total", &["code=unauthenticated"]), 1.0);
    assert_eq!(now("hubbub_call_duration_seconds_count", &["tool=send"]), 3.0);
    assert_eq!(now("hubbub_commit_duration_seconds_count", &[]), 2.0);
    assert_eq!(now("hubbub_unread_rows", &["agents=online"]), 2.0);
    lee.ok("leave", json!({}));
    assert_eq!(now("hubbub_unread_rows", &["agents=offline"]), 2.0);

    lee.pull();
    let wait = node.waiting_pull(&lee, &lee.pull());
    eventually("the pull is counted", || now("hubbub_waiting_pulls", &[]) == 1.0);
    eventually("the rows are acknowledged", || now("hubbub_unread_rows", &[]) == 0.0);
    kim.say("four");
    wait.join().unwrap().unwrap();
    assert_eq!(now("hubbub_delivery_duration_seconds_count", &["reader=away"]), 2.0);
    assert_eq!(now("hubbub_delivery_duration_seconds_count", &["reader=waiting"]), 1.0);
    eventually("no pull is left", || now("hubbub_waiting_pulls", &[]) == 0.0);
    assert!(now("hubbub_disk_bytes", &["state=free"]) > 0.0);
}

#[test]
fn nothing_that_a_caller_chooses_becomes_a_label() {
    let node = Node::start();
    let series_after_using = |name: &str| {
        node.admin().ok("project_create", json!({"slug": name}));
        let token = node.token(json!({"account": name, "projects": [name]}));
        let agent = node.mcp(&token).with("agent", name);
        agent.ok("join", json!({"rooms": [name]}));
        agent.send(json!({"room": name, "body": name}));
        node.admin().fails(name, json!({}), "not_found");
        let scrape = node.admin().scrape();
        assert!(!scrape.0.contains(name), "{}", scrape.0);
        scrape.series().count()
    };
    assert_eq!(series_after_using("aardvark"), series_after_using("zebra"));
}

#[test]
fn otlp_and_a_scrape_give_the_same_instruments() {
    for protocol in OTLP_PROTOCOLS {
        let collector = Collector::start();
        let mut node = Node::new()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.port.url())
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_METRIC_EXPORT_INTERVAL", "100")
            .env("OTEL_TRACES_EXPORTER", "none")
            .started();
        node.admin().say("hello");
        let scrape = node.admin().scrape();
        let types = scrape.0.lines().filter_map(|line| line.strip_prefix("# TYPE "));
        let scraped: BTreeSet<_> = types.map(|line| line.split(' ').next().unwrap()).collect();
        assert!(scraped.contains("hubbub_commit_duration_seconds"), "{scraped:?}");
        let without_unit = |name: &&str| {
            let units = ["_total", "_seconds", "_bytes"];
            units.iter().fold(*name, |name, unit| name.trim_end_matches(unit)).replace('_', ".")
        };
        let expected: BTreeSet<_> = scraped.iter().map(without_unit).collect();
        eventually("all are exported", || collector.received().metrics == expected);
        assert!(node.stop().success());
        assert_eq!(collector.received().spans.len(), 0);
    }
}

#[test]
fn a_lost_node_shows_as_an_election_a_missing_replica_and_lag() {
    let mut cluster = Cluster::start();
    let lost = cluster.leader("default");
    let callers: Vec<_> = cluster.nodes.iter().map(Node::admin).collect();
    let others = [&callers[(lost + 1) % 3], &callers[(lost + 2) % 3]];
    let total = |metric: &str, labels: &[&str]| -> f64 {
        others.iter().map(|node| node.scrape().sum(metric, labels)).sum()
    };
    eventually("all are live", || total("hubbub_nodes", &["state=live"]) == 6.0);
    let elections = total("hubbub_elections_total", &[]);

    cluster.nodes[lost].kill();
    let replica = format!("replica=n{lost}");
    for node in others {
        eventually("a send is taken", || node.call("send", json!({"body": "missed"})).is_ok());
    }
    eventually("nine groups have a leader", || total("hubbub_leader", &[]) == 9.0);
    assert!(total("hubbub_elections_total", &[]) > elections);
    eventually("the replica lags", || total("hubbub_replica_lag", &[&replica]) >= 2.0);
    eventually("each group misses one", || total("hubbub_replicas_missing", &[]) == 9.0);

    cluster.nodes[lost].spawn();
    cluster.wait_healthy();
    eventually("nothing is missing", || {
        total("hubbub_replicas_missing", &[]) + total("hubbub_replica_lag", &[]) == 0.0
    });
    eventually("it leads again", || callers[lost].scrape().sum("hubbub_leader", &[]) > 0.0);
    eventually("a former leader's series are gone", || {
        let is_missing = |series: &str| series.starts_with("hubbub_replicas_missing");
        callers.iter().map(Caller::scrape).all(|scrape| {
            let reported = scrape.series().filter(|(series, _)| is_missing(series)).count();
            reported as f64 == scrape.sum("hubbub_leader", &[])
        })
    });
}
