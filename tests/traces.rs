//! Spans, as an OTLP receiver gets them.

use std::collections::BTreeSet;
use std::net::TcpListener;

use crate::support::*;

const BODY: &str = "words-for-the-room-alone";
const AN_HOUR_MS: &str = "3600000";
const APPEND: &str = "append default/main";
const RECEIVE: &str = "receive default/main";

fn exporting_to<'a>(url: &'a str, protocol: &'a str) -> [(&'a str, &'a str); 3] {
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ("OTEL_BSP_SCHEDULE_DELAY", "20"),
    ]
}

fn node_for(url: &str, protocol: &str) -> Node {
    exporting_to(url, protocol).iter().fold(Node::new(), |node, (name, it)| node.env(name, it))
}

/// A caller's place in a trace of its own.
fn place(trace: usize) -> String {
    format!("00-{trace:032x}-00000000000000aa-01")
}

fn trace_of(place: &str) -> &str {
    &place[3..35]
}

/// The result of an MCP call, with a `traceparent` in its `_meta`, its header, or both.
fn call(caller: &Caller, tool: &str, arguments: Value, [meta, header]: [&str; 2]) -> Value {
    let (url, body) = caller.request(tool, arguments);
    let mut body: Value = body.parse().unwrap();
    body["params"]["_meta"] = json!({"traceparent": meta});
    let token = format!("Bearer {}", caller.token);
    let reply = post(&url, &[("authorization", &token), ("traceparent", header)], body.to_string());
    reply.unwrap().body().parse::<Value>().unwrap()["result"].take()
}

fn answered(result: &Value) -> &str {
    text(&result["_meta"]["traceparent"])
}

fn seq_of(result: &Value) -> u64 {
    number(&result["structuredContent"]["seq"])
}

#[track_caller]
fn assert_has(span: &OtlpSpan, attributes: &[(&str, &str)]) {
    for (name, value) in attributes {
        assert_eq!(span.attributes.get(*name).map(String::as_str), Some(*value), "{span:#?}");
    }
}

#[test]
fn one_trace_follows_a_row_across_three_nodes_over_grpc() {
    follow_a_row_across_three_nodes("grpc", "application/grpc");
}

#[test]
fn one_trace_follows_a_row_across_three_nodes_over_http() {
    follow_a_row_across_three_nodes("http/protobuf", "application/x-protobuf");
}

fn follow_a_row_across_three_nodes(protocol: &str, content_type: &str) {
    let collector = Collector::start();
    let url = collector.port.url();
    let variables = exporting_to(&url, protocol).into_iter();
    let cluster = variables.fold(Cluster::new(), |all, (name, it)| all.env(name, it)).started();
    let (kim, lee) = (cluster.nodes[0].agent("kim", "lead"), cluster.nodes[0].agent("lee", "dev"));
    let node_of = |span: &OtlpSpan| span.attributes["hubbub.node"].clone();

    // Leaders may still be spreading, so the row must show where it went.
    let mut trace = 0;
    let (caller, sent, append) = until_some("a send is forwarded", || {
        trace += 1;
        let (front, caller) = ((cluster.leader("default") + 1) % 3, place(trace));
        let ask = json!({"act": "ask", "body": BODY, "subject": BODY});
        let sent = call(&kim.via(&cluster.nodes[front]), "send", ask, [&caller, ""]);
        let append = collector.span_at(text(&kim.row(seq_of(&sent))["traceparent"]));
        let is_forwarded = node_of(&append) != format!("n{front}");
        let is_direct = append.parent.as_deref() == Some(answered(&sent));
        (is_forwarded && !is_direct).then_some((caller, sent, append))
    });
    let send = collector.child(&caller, "tools/call send");
    let forward = collector.child(&send.place, "forward");
    let commit = collector.child(&append.place, "commit");
    assert_eq!((answered(&sent), &append.parent), (&*send.place, &Some(forward.place.clone())));
    assert_eq!((&*append.name, node_of(&forward)), (APPEND, node_of(&send)));

    let taken = [node_of(&send), node_of(&append)];
    let third = (0..3).find(|index| !taken.contains(&format!("n{index}"))).unwrap();
    let pulled = call(&lee.via(&cluster.nodes[third]), "pull_messages", json!({}), ["", ""]);
    let receive = collector.span("the delivery", |span| span.links.contains(&append.place));
    assert_eq!((&*receive.name, receive.parent.as_deref()), (RECEIVE, Some(answered(&pulled))));
    assert_eq!(collector.span_at(answered(&pulled)).name, "tools/call pull_messages");
    let instances = [&send, &append, &receive].map(|it| &it.attributes["service.instance.id"]);
    assert_eq!(BTreeSet::from(instances).len(), 3);

    let (seq, task) = (seq_of(&sent).to_string(), text(&sent["structuredContent"]["task_id"]));
    for (span, kind, agent) in [
        (&send, SpanKind::Server, "default:kim.lead"),
        (&forward, SpanKind::Client, "default:kim.lead"),
        (&append, SpanKind::Producer, "default:kim.lead"),
        (&commit, SpanKind::Internal, "default:kim.lead"),
        (&receive, SpanKind::Client, "default:lee.dev"),
    ] {
        assert_eq!((span.kind, span.has_failed), (kind, false), "{span:#?}");
        assert_has(span, &[("hubbub.project", "default"), ("hubbub.room", "main")]);
        assert_has(span, &[("hubbub.act", "ask"), ("hubbub.task.id", task)]);
        assert_has(span, &[("gen_ai.agent.name", agent), ("service.name", "hubbub")]);
        assert_has(span, &[("messaging.destination.name", "default/main")]);
        assert_has(span, &[("messaging.message.id", &seq)]);
    }
    assert_has(&send, &[("mcp.method.name", "tools/call"), ("jsonrpc.request.id", "1")]);
    assert_has(&send, &[("gen_ai.tool.name", "send"), ("gen_ai.operation.name", "execute_tool")]);
    assert_has(&append, &[("messaging.system", "hubbub"), ("messaging.operation.type", "send")]);
    assert_has(&receive, &[("messaging.operation.type", "receive")]);
    assert!(commit.during_ns.start < commit.during_ns.end);

    let received = collector.received();
    assert_eq!(received.headers["content-type"], content_type);
    assert!(received.raw.contains("default:kim.lead"), "the search would find nothing");
    for secret in [BODY, &kim.token, &lee.token, ADMIN_TOKEN, CLUSTER_SECRET] {
        assert!(!received.raw.contains(secret), "a span holds {secret}");
    }
}

#[test]
fn a_callers_context_is_taken_from_every_surface() {
    let collector = Collector::start();
    let node = node_for(&collector.port.url(), "http/protobuf").started();
    let (kim, hello) = (node.agent("kim", "lead"), || json!({"body": "hello"}));
    let span_of = |result: Value| collector.span_at(answered(&result));

    assert_eq!(span_of(call(&kim, "send", hello(), ["", &place(1)])).parent, Some(place(1)));
    let both = span_of(call(&kim, "send", hello(), [&place(2), &place(3)]));
    assert_eq!((both.parent, both.links), (Some(place(2)), vec![place(3)]));
    assert_eq!(span_of(call(&kim, "send", hello(), ["00-nonsense", "ff"])).parent, None);

    let (url, body) = node.admin().request("send", hello());
    let token = format!("Bearer {ADMIN_TOKEN}");
    let reply = post(&url, &[("authorization", &token), ("traceparent", &place(4))], body).unwrap();
    let rest = collector.child(&place(4), "execute_tool send");
    assert_eq!(reply.headers()["traceparent"], rest.place);
    assert_has(&collector.child(&rest.place, APPEND), &[("gen_ai.agent.name", "default:admin")]);

    let stdio = Stdio::start(&node.shell(&kim.token));
    stdio.ok("join", json!({"agent": "other"}));
    let params = json!({"name": "send", "arguments": hello(), "_meta": {"traceparent": place(5)}});
    let through_stdio = span_of(stdio.reply(stdio.request("tools/call", params))["result"].take());
    assert_eq!(through_stdio.parent, Some(place(5)));
    collector.child(&through_stdio.place, APPEND);
}

#[test]
fn a_failed_call_shows_its_code_and_not_its_message() {
    let collector = Collector::start();
    let node = node_for(&collector.port.url(), "grpc").started();
    let to_nobody = json!({"body": "hello", "audience": BODY});
    let refused = call(&node.agent("kim", "lead"), "send", to_nobody, ["", ""]);
    assert_mentions(text(&refused["content"][0]["text"]), &[BODY]);
    let send = collector.span_at(answered(&refused));
    let append = collector.child(&send.place, APPEND);
    assert!(send.has_failed && append.has_failed);
    assert_has(&send, &[("error.type", "tool_error"), ("hubbub.error.code", "not_found")]);
    assert_has(&append, &[("error.type", "not_found")]);
    assert!(!collector.received().raw.contains(BODY));
}

#[test]
fn sampling_keeps_a_task_and_its_deliveries_whole_and_a_stop_sends_them() {
    for protocol in OTLP_PROTOCOLS {
        let collector = Collector::start();
        let mut node = node_for(&collector.port.url(), protocol)
            .env("OTEL_BSP_SCHEDULE_DELAY", AN_HOUR_MS)
            .env("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
            .env("OTEL_TRACES_SAMPLER_ARG", "0")
            .started();
        let (kim, lee) = (node.agent("kim", "lead"), node.agent("lee", "dev"));
        let mut events = node.admin().events("project=default", None);
        let asked = call(&kim, "send", json!({"act": "ask", "body": "Fix it"}), [&place(1), ""]);
        let ask = text(&events.next().unwrap()["traceparent"]).to_owned();
        drop(events);
        assert_eq!(kim.row(kim.say("not sampled")).get("traceparent"), None);
        let pushed = node.rest(&lee.token).ok("read_ahead", json!({"agent": "dev"}));
        assert_eq!(bodies(&pushed), ["Fix it", "not sampled"]);
        lee.pull();
        let task = text(&asked["structuredContent"]["task_id"]);
        lee.send(json!({"act": "ack", "task_id": task, "body": "Mine"}));
        let done = json!({"act": "done", "task_id": task, "body": "Fixed"});
        call(&lee, "send", done, [&place(2), ""]);
        assert_eq!(collector.received().spans.len(), 0);

        assert!(node.stop().success());
        let spans = collector.received().spans;
        let of_act = |act: &'static str, name: &'static str| {
            spans.iter().filter(move |it| it.name == name && it.attributes["hubbub.act"] == act)
        };
        let [ack, done] = ["ack", "done"].map(|act| of_act(act, APPEND).next().unwrap());
        assert_eq!(ack.parent.as_ref(), Some(&ask));
        assert_eq!((trace_of(&done.place), &done.links), (trace_of(&place(2)), &vec![ask.clone()]));
        let deliveries = of_act("ask", RECEIVE).filter(|span| span.parent.as_ref() == Some(&ask));
        assert_eq!(deliveries.count(), 3, "the stream, the push and the pull");
        let conversation = format!("default/{task}");
        for span in &spans {
            assert_has(span, &[("messaging.message.conversation_id", &conversation)]);
        }
    }
}

#[test]
fn with_no_endpoint_a_context_only_passes_through() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let plain = call(&kim, "send", json!({"body": "plain"}), ["", ""]);
    assert_eq!((plain.get("_meta"), kim.row(seq_of(&plain)).get("traceparent")), (None, None));
    let once = || json!({"body": "traced", "idempotency_key": "k"});
    let traced = call(&kim, "send", once(), [&place(1), ""]);
    assert_eq!(answered(&traced), place(1));
    assert_eq!(seq_of(&call(&kim, "send", once(), [&place(2), ""])), seq_of(&traced));
    assert_eq!(kim.row(seq_of(&traced))["traceparent"], place(1));
}

#[test]
fn a_collector_that_hangs_costs_spans_and_holds_up_neither_sends_nor_a_stop() {
    std::thread::scope(|scope| {
        for protocol in OTLP_PROTOCOLS {
            scope.spawn(move || {
                let silent = TcpListener::bind("127.0.0.1:0").unwrap();
                let mut node =
                    node_for(&format!("http://{}", silent.local_addr().unwrap()), protocol)
                        .env("OTEL_EXPORTER_OTLP_TIMEOUT", AN_HOUR_MS)
                        .env("OTEL_BSP_MAX_QUEUE_SIZE", "10")
                        .started();
                for _ in 0..40 {
                    node.admin().say("three spans");
                }
                let metric = "hubbub_exported_spans_total";
                let dropped = node.admin().scrape().sum(metric, &["outcome=dropped"]);
                assert!(dropped >= 100.0, "it holds more than a queue and a batch: {dropped}");
                assert!(node.stop().success());
            });
        }
    });
}

#[test]
fn a_collector_that_is_down_is_reported_once_and_used_when_it_returns() {
    for protocol in OTLP_PROTOCOLS {
        let port = Port::claim();
        let node = node_for(&port.url(), protocol)
            .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=the-key-of-a-backend")
            .env("OTEL_SERVICE_NAME", "bus")
            .env("HUBBUB_LOG", "debug")
            .started();
        let failed =
            || node.admin().scrape().sum("hubbub_exported_spans_total", &["outcome=failed"]);
        for _ in 0..2 {
            let before = failed();
            node.admin().say("unseen");
            eventually("an export fails", || failed() > before);
        }
        let collector = Collector::at(port, None);
        eventually("spans arrive", || {
            node.admin().say("seen");
            node.log().contains("takes spans again")
        });
        let received = collector.received();
        assert_eq!(received.headers["x-key"], "the-key-of-a-backend");
        assert_has(&received.spans[0], &[("service.name", "bus")]);
        assert_eq!(node.log().matches("takes no spans").count(), 1);
        assert!(!node.log().contains("the-key-of-a-backend"));
    }
}

#[test]
fn a_collector_is_reached_over_tls_with_a_private_authority() {
    let authority = Authority::named("ours");
    let collector = Collector::at(Port::claim(), Some(&authority.issue()));
    let node = node_for(&format!("https://{}", collector.port.address()), "grpc");
    let file = authority.save_in(node.machine.home());
    let node = node.env("OTEL_EXPORTER_OTLP_CERTIFICATE", file.to_str().unwrap()).started();
    let seq = node.admin().say("hello");
    assert_eq!(collector.span_at(text(&node.admin().row(seq)["traceparent"])).name, APPEND);
}
