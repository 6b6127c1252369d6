//! The catalog, a project's own rules, and the skills that come built in.

use std::collections::HashMap;

use crate::support::*;

pub fn publish(node: &Node, name: &str, content: &str) -> Value {
    let draft = json!({"name": name, "content": content, "provenance": "a test"});
    node.admin().ok("system_publish", draft)
}

pub fn fetch(node: &Node, token: &str, path: &str) -> ureq::http::Response<String> {
    let http = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let request = ureq::Agent::from(http).get(format!("{}{path}", node.url()));
    let reply = request.header("authorization", format!("Bearer {token}")).call().unwrap();
    reply.map(|mut body| body.read_to_string().unwrap())
}

fn names(caller: &Caller, mut arguments: Value) -> Vec<String> {
    arguments["verbose"] = true.into();
    let all = caller.all("system_list", arguments, "items");
    column(&all, "name").into_iter().map(str::to_owned).collect()
}

fn decorations(caller: &Caller) -> Value {
    let here = caller.ok("whoami", json!({}))["here"].take();
    items(&here["decorations"]).iter().map(|it| (text(&it["slot"]), it["value"].clone())).collect()
}

#[test]
fn versions_are_added_and_never_erased() {
    let mut node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    let second = "\u{feff}---\r\ndescription: Ship it\r\n---\r\n";
    assert_eq!(publish(&node, "Processes/Deploy", "abc")["version"], 1);
    assert_eq!(publish(&node, "processes/deploy", second)["version"], 2);
    node.admin().ok("system_retire", json!({"name": "processes/deploy", "reason": "by CI now"}));
    node.stop();
    node.restart();

    let first = kim.ok("system_read", json!({"name": "processes/deploy", "version": "1"}));
    let of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let shown = ["content", "sha256", "provenance", "by", "latest"].map(|it| first[it].clone());
    assert_eq!(json!(shown), json!(["abc", of_abc, "a test", "admin", 2]));
    let latest = kim.ok("system_read", json!({"name": "processes/deploy"}));
    assert_eq!((text(&latest["content"]), text(&latest["description"])), (second, "Ship it"));
    assert_eq!(latest["tombstone"]["reason"], "by CI now");
    assert!(names(&kim, json!({"prefix": "processes/"})).is_empty());
    assert_eq!(names(&kim, json!({"prefix": "proc", "retired": true})), ["processes/deploy"]);

    assert_eq!(publish(&node, "processes/deploy", "Back.")["version"], 3);
    assert_eq!(
        kim.ok("system_list", json!({"prefix": "p"}))["digest"],
        "processes/deploy v3: Back."
    );
    assert_eq!(kim.ok("system_read", json!({"name": "skills/switchboard"}))["version"], 1);
}

#[test]
fn a_refusal_names_its_cause_and_publishes_nothing() {
    let node = Node::start();
    let (admin, kim) = (node.admin(), node.mcp(&node.account("kim")));
    let draft = |field: &str, value: Value| {
        let mut draft = json!({"name": "agents/a", "content": "A", "provenance": "a test"});
        draft[field] = value;
        draft
    };
    for (field, value, code, cause) in [
        ("provenance", json!(null), "invalid_argument", "provenance"),
        ("provenance", json!(" "), "invalid_argument", "provenance"),
        ("name", json!("agents/../a"), "invalid_argument", "not a name"),
        ("name", json!("recipes/a"), "invalid_argument", "methodologies"),
        ("content", json!("---\nname: a\n"), "invalid_argument", "never closes"),
        ("content", json!("a".repeat(300_000)), "too_large", "262144"),
    ] {
        assert_mentions(&admin.fails("system_publish", draft(field, value), code), &[cause]);
    }
    let retire = json!({"name": "skills/switchboard"});
    for (tool, arguments) in
        [("system_publish", draft("name", json!("agents/a"))), ("system_retire", retire)]
    {
        assert_mentions(&kim.fails(tool, arguments, "permission_denied"), &["admin"]);
    }
    assert_eq!(names(&kim, json!({})), ["skills/switchboard", "skills/teaching-surface-review"]);

    let read = |name, version| {
        kim.fails("system_read", json!({"name": name, "version": version}), "not_found")
    };
    assert_mentions(&read("processes/swichboard", 1), &["Did you mean skills/switchboard?"]);
    assert_mentions(&read("skills/switchboard", 0), &["1 to 1"]);
}

#[test]
fn the_digest_is_one_line_an_item_and_paged() {
    let node = Node::start();
    let long = format!("---\ndescription: \"A\\nskills/forged v9: {}\"\n---\n", "界".repeat(900));
    let expected: Vec<_> = (0..60).map(|number| format!("agents/a{number:02}")).collect();
    expected.iter().rev().for_each(|name| _ = publish(&node, name, &long));

    let (mut listed, mut list) = (Vec::new(), json!({"prefix": "agents/"}));
    loop {
        let page = node.admin().ok("system_list", list.clone());
        assert!(page.to_string().len() <= 10_000, "a harness would cut it");
        listed.extend(
            text(&page["digest"]).lines().map(|line| line[.."agents/a00".len()].to_owned()),
        );
        // An item that is published between two pages must not make the list skip or repeat.
        publish(&node, "agents/a59", &long);
        list["cursor"] = page["next_cursor"].clone();
        if page["truncated"] == false {
            break;
        }
    }
    assert_eq!(listed, expected);
    assert_mentions(
        text(&node.admin().ok("system_list", json!({"prefix": "a00"}))["hint"]),
        &["kind"],
    );
    assert_eq!(names(&node.admin(), json!({"prefix": "agents/"})), expected);
}

#[test]
fn pretty_indents_the_same_array_on_every_transport() {
    let node = Node::start();
    let (url, body) = node.mcp(ADMIN_TOKEN).request("system_list", json!({"pretty": "true"}));
    let over_http = post(&url, &[("authorization", &format!("Bearer {ADMIN_TOKEN}"))], body);
    let stdio = Stdio::start(&node.shell(ADMIN_TOKEN));
    let over_stdio = stdio.reply(stdio.begin("system_list", json!({"pretty": "true"})));
    for reply in [serde_json::from_str(over_http.unwrap().body()).unwrap(), over_stdio] {
        assert_mentions(text(&reply["result"]["content"][0]["text"]), &["\n  \"items\": [\n"]);
        assert_eq!(tool_result(&reply), node.admin().call("system_list", json!({"verbose": true})));
    }
}

#[test]
fn skills_are_served_as_files_in_the_agent_skills_format() {
    let node = Node::start();
    let kim = node.account("kim");
    publish(&node, "agents/critic", "Not a skill.");
    let list: Value = serde_json::from_str(fetch(&node, &kim, "/api/skills").body()).unwrap();
    assert_eq!(items(&list["skills"]).len(), 2);
    for skill in items(&list["skills"]) {
        let name = text(&skill["name"]).strip_prefix("skills/").unwrap();
        let file = fetch(&node, &kim, &format!("/api/skills?name={name}"));
        assert_eq!(file.headers()["content-type"], "text/markdown; charset=utf-8");
        let front =
            format!("---\nname: {name}\ndescription: {}\n---\n", text(&skill["description"]));
        assert!(file.body().starts_with(&front), "{}", file.body());
        let read = node.admin().ok("system_read", json!({"name": skill["name"]}));
        assert_eq!(file.body(), text(&read["content"]));
        assert!(read.to_string().len() <= 10_000, "a harness would cut {name}");
    }
    for (token, query, status) in [
        (kim.as_str(), "name=skills/switchboard&version=1", 200),
        (kim.as_str(), "name=nothing", 404),
        (kim.as_str(), "name=agents/critic", 404),
        (kim.as_str(), "nme=switchboard", 400),
        ("wrong", "", 401),
    ] {
        assert_eq!(
            fetch(&node, token, &format!("/api/skills?{query}")).status(),
            status,
            "{query}"
        );
    }
}

/// Checks that `found` has all of `shown`. A `$name` there is bound at its first use.
fn assert_shows(found: &Value, shown: &Value, bound: &mut HashMap<String, Value>) {
    match shown {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| assert_shows(&found[key], it, bound))
        }
        Value::Array(list) => {
            assert_eq!(items(found).len(), list.len(), "{found} is not {shown}");
            items(found).iter().zip(list).for_each(|(found, it)| assert_shows(found, it, bound));
        }
        Value::String(name) if name.starts_with('$') && !found.is_null() => {
            assert_eq!(found, bound.entry(name.clone()).or_insert(found.clone()));
        }
        _ => assert_eq!(found, shown),
    }
}

#[test]
fn every_example_in_the_switchboard_skill_works() {
    let node = Node::start();
    let agent = node.mcp(&node.account("kim"));
    let skill = agent.ok("system_read", json!({"name": "skills/switchboard"}));
    let blocks = text(&skill["content"]).split("```").skip(1).step_by(2);
    let mut lines =
        blocks.flat_map(|block| block.strip_prefix("hubbub\n").unwrap().lines()).peekable();
    let (mut bound, mut calls) = (HashMap::<String, Value>::new(), 0);
    while let Some(line) = lines.next() {
        let fill = |line: String, (name, it): (&String, &Value)| {
            line.replace(&format!("\"{name}\""), &it.to_string())
        };
        let line = bound.iter().fold(line.to_owned(), fill);
        let (tool, arguments) = line.split_once(' ').unwrap();
        let shown = lines.next_if(|next| next.starts_with("->")).map_or("{}", |it| &it[2..]);
        let shown: Value = serde_json::from_str(shown).unwrap();
        let found = agent.call(tool, serde_json::from_str(arguments).unwrap());
        assert_eq!(found.is_err(), shown.get("error").is_some(), "{line}: {found:?}");
        let found = found.unwrap_or_else(|refusal| json!({"error": {"code": refusal.code}}));
        assert_shows(&found, &shown, &mut bound);
        calls += 1;
    }
    assert!(calls >= 30, "only {calls} examples were found");
}

#[test]
fn whoami_serves_the_seed_and_reports_another_remote() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    let file =
        "\u{feff}# Shop\r\n\r\n**Role:** The web shop\r\nRemote: git@git.example:team/shop.git\r\n";
    node.admin().ok("project_seed", json!({"content": file}));
    let here = |remote: &str| kim.ok("whoami", json!({"remote": remote}))["here"].take();
    for same in ["", "https://git.example/team/shop", "ssh://git@git.example:22/team/shop.git"] {
        assert_eq!(
            (here(same).get("drift"), text(&here(same)["record"]["role"])),
            (None, "The web shop")
        );
    }
    let drift = json!({"canonical": "git@git.example:team/shop.git", "observed": "https://git.example/kim/shop"});
    assert_eq!(here("https://kim:secret@git.example/kim/shop")["drift"], drift);

    node.admin().fails("project_seed", json!({"content": "# Only a title"}), "invalid_argument");
    assert_eq!(here("")["record"]["role"], "The web shop");
}

#[test]
fn only_an_owner_changes_the_rules_and_only_members_read_them() {
    let node = Node::start();
    let (kim, outsider) = (node.mcp(&node.account("kim")), node.token(json!({"account": "eve"})));
    let reader = node.mcp(&node.token(json!({"scopes": ["messages:read"]})));
    let skill = "skills/switchboard";
    for (tool, arguments) in [
        ("project_seed", json!({"content": "Role: ours"})),
        ("override_declare", json!({"name": skill, "content": "Ours."})),
        ("override_retire", json!({"name": skill})),
        ("decoration_declare", json!({"slot": "celebration", "value": "★"})),
        ("decoration_retire", json!({"slot": "celebration"})),
    ] {
        assert_mentions(
            &kim.fails(tool, arguments.clone(), "permission_denied"),
            &["owner", "admin"],
        );
        assert_mentions(
            &reader.fails(tool, arguments.clone(), "permission_denied"),
            &["projects:write"],
        );
        node.mcp(&outsider).with("project", "default").fails(tool, arguments.clone(), "not_found");
        node.mcp(ADMIN_TOKEN).ok(tool, arguments);
    }
    assert_eq!(column(&kim.ok("override_list", json!({}))["overrides"], "name"), [skill]);
    node.mcp(&outsider).fails("override_list", json!({"project": "default"}), "not_found");
}

#[test]
fn an_override_is_of_a_known_skill_or_agent_and_its_latest_record_is_listed() {
    let mut node = Node::start();
    let owner = node.admin();
    ["agents/critic", "processes/deploy"]
        .iter()
        .for_each(|name| _ = publish(&node, name, "Canon."));
    let declare = |name: &str, content: &str| json!({"name": name, "content": content});
    let drift =
        owner.fails("override_declare", declare("processes/deploy", "A"), "invalid_argument");
    assert_mentions(&drift, &["drift"]);
    owner.fails("override_declare", declare("skills/nothing", "A"), "not_found");
    owner.fails("override_retire", json!({"name": "agents/critic"}), "not_found");

    for (name, content, revision) in [
        ("skills/switchboard", "A", 1),
        ("agents/critic", "A", 1),
        ("agents/critic", "A", 1),
        ("agents/critic", "B", 2),
    ] {
        assert_eq!(owner.ok("override_declare", declare(name, content))["revision"], revision);
    }
    owner.ok("override_retire", json!({"name": "skills/switchboard"}));
    node.stop();
    node.restart();
    let all = owner.all("override_list", json!({"limit": 1}), "overrides");
    assert_eq!(column(&all, "name"), ["agents/critic", "skills/switchboard"]);
    assert_eq!((all[0].get("tombstone"), &all[1]["tombstone"]["by"]), (None, &json!("admin")));
    assert_eq!(
        owner.ok("override_list", json!({"name": "agents/critic"}))["overrides"][0]["content"],
        "B"
    );
}

#[test]
fn only_differences_from_the_default_decorations_are_stored() {
    let node = Node::start();
    let (owner, kim) = (node.admin(), node.mcp(&node.account("kim")));
    let defaults = decorations(&kim);
    let declare = |slot: &str, value: &Value| {
        owner.ok("decoration_declare", json!({"slot": slot, "value": value}))
    };
    assert_eq!(declare("celebration", &defaults["celebration"])["changed"], false);

    let mut own = defaults.clone();
    for (slot, value) in
        [("celebration", "★"), ("system-voice", "declined:2027-01-31"), ("class:bug", "🐛")]
    {
        own[slot] = value.into();
        assert_eq!(declare(slot, &own[slot])["changed"], true);
    }
    let no_op = declare("celebration", &defaults["celebration"]);
    assert_mentions(text(&no_op["hint"]), &["decoration_retire"]);
    owner.fails(
        "decoration_declare",
        json!({"slot": "celebration", "value": "a\nb"}),
        "invalid_argument",
    );
    assert_eq!(decorations(&kim), own);

    for slot in ["celebration", "system-voice", "class:bug"] {
        owner.ok("decoration_retire", json!({"slot": slot}));
    }
    assert_eq!(decorations(&kim), defaults);
}

#[test]
fn check_initialized_gives_only_what_is_newer_and_the_callers_to_see() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "builder"));
    let since =
        |caller: &Caller, since: &Value| caller.ok("check_initialized", json!({"since": since}));
    let empty = since(&bob, &Value::Null);
    assert_eq!((empty.get("delta"), &empty["changed"]), (None, &json!(false)));

    node.admin().ok("project_seed", json!({"content": "Role: a shop"}));
    kim.send(json!({"body": "older", "tags_add": ["waypoint"]}));
    let waypoint = kim.send(json!({"body": "newer", "tags_add": ["waypoint"]}));
    kim.send(json!({"body": "private", "tags_add": ["waypoint"], "audience": ["lead"]}));
    kim.ok("installation_assert", json!({"host": "kims-laptop", "path": "/src/secret"}));

    let seen = since(&bob, &empty["next_cursor"]);
    let delta = &seen["delta"];
    assert_eq!([&delta["seeded"]["role"], &delta["waypoint"]["body"]], ["a shop", "newer"]);
    assert_eq!(column(&delta["landed"], "agent"), ["default:kim.lead"]);
    assert!(!seen.to_string().contains("laptop") && !seen.to_string().contains("secret"), "{seen}");
    assert_eq!(since(&kim, &Value::Null)["delta"]["landed"][0]["path"], "/src/secret");
    assert_eq!(since(&bob, &json!("1h"))["delta"], *delta);
    assert_eq!(since(&bob, &json!(waypoint))["delta"], json!({"landed": delta["landed"]}));

    kim.ok("installation_assert", json!({"host": "kims-laptop", "path": "/src/secret"}));
    node.admin().ok("project_seed", json!({"content": "Role: a shop"}));
    for nothing_newer in [&seen["next_cursor"], &json!("2999-01-01")] {
        assert_eq!(since(&bob, nothing_newer).get("delta"), None);
    }
    assert_eq!(
        bob.ok("check_initialized", json!({"cursor": seen["next_cursor"]})).get("delta"),
        None
    );
    let stale = since(&bob, &bob.pull()["next_cursor"]);
    assert_eq!((stale.get("delta"), &stale["stale"]), (None, &json!(true)));
    assert_eq!(since(&bob, &stale["next_cursor"])["delta"], *delta);
    bob.fails("check_initialized", json!({"since": "yesterday"}), "invalid_argument");
}

#[test]
fn every_node_serves_a_write_at_once_and_after_the_leaders_death() {
    let mut cluster = Cluster::start();
    let kim = cluster.nodes[0].mcp(&cluster.nodes[0].account("kim"));
    let seat = json!({"host": "laptop", "path": "/src"});
    for round in 1..=6 {
        let (writer, reader) =
            (&cluster.nodes[round % 3], kim.via(&cluster.nodes[(round + 1) % 3]));
        publish(writer, "skills/deploy", &format!("Round {round}"));
        assert_eq!(reader.ok("system_read", json!({"name": "skills/deploy"}))["version"], round);
        let (handle, persona) = (format!("kim{round}"), format!("seated{round}"));
        kim.via(writer).ok("persona_declare", json!({"name": handle, "kind": "human"}));
        let bind = json!({"host": "laptop", "path": "/src", "persona": persona, "replace": true});
        kim.via(writer).ok("installation_assert", bind);
        let sent = reader.ok("send", json!({"body": "hi", "host": "laptop", "path": "/src"}));
        assert_eq!(sent["from"], format!("default:{handle}.{persona}"));
    }

    let leader = cluster.leader("default");
    cluster.nodes[leader].kill();
    let survivor = kim.via(&cluster.nodes[(leader + 1) % 3]);
    let identity = until_some("the others serve", || survivor.call("whoami", seat.clone()).ok());
    assert_eq!(identity["here"]["render"], "default:kim6.seated6");
    let read = || survivor.call("system_read", json!({"name": "skills/deploy", "version": 2})).ok();
    assert_eq!(until_some("the others serve", read)["content"], "Round 2");
}
