//! Storing, sharing and reading files.

use std::fs;
use std::path::PathBuf;

use data_encoding::{BASE64, HEXLOWER};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use crate::support::*;

/// Several chunks, and a part of one.
fn noise(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 700_001];
    StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn begin(caller: &Caller, name: &str, bytes: &[u8]) -> (Value, String) {
    let sha256 = HEXLOWER.encode(&Sha256::digest(bytes));
    let upload = caller
        .ok("file_upload_begin", json!({"name": name, "size": bytes.len(), "sha256": sha256}));
    (json!({"id": upload["id"]}), text(&upload["put_url"]).to_owned())
}

fn store(caller: &Caller, bytes: &[u8]) -> String {
    let (id, url) = begin(caller, "noise.bin", bytes);
    assert_eq!(fetch("PUT", &url, &[], bytes).status(), 200);
    text(&caller.ok("file_upload_commit", id)["id"]).to_owned()
}

fn download(caller: &Caller, id: &str) -> Vec<u8> {
    caller.open(&format!("/api/files/{id}"), &[]).into_body().read_to_vec().unwrap()
}

/// The files of a node that hold whole blobs.
fn blobs(node: &Node) -> Vec<PathBuf> {
    let is_blob = |path: &PathBuf| {
        path.to_str().is_some_and(|it| it.contains("groups/files/") && !it.contains("draft"))
    };
    node.files().into_iter().filter(is_blob).collect()
}

#[test]
fn text_bytes_and_pictures_come_back_whole_in_pieces_that_a_harness_shows() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let (words, binary) =
        ("\u{feff}界\"\r\n😀".repeat(3000), [b"\x89PNG\r\n", &noise(1)[..30_000]].concat());
    let encoded = kim.ok("file_upload", json!({"name": "a.bin", "base64": BASE64.encode(&binary)}));
    assert_eq!(encoded["sha256"], HEXLOWER.encode(&Sha256::digest(&binary)));
    for (id, whole, field) in [
        (json!(kim.upload(&words)), words.as_bytes(), "text"),
        (encoded["id"].clone(), &binary, "base64"),
    ] {
        let (mut joined, mut offset) = (Vec::new(), json!(0));
        while !offset.is_null() {
            let piece = kim.ok("file_read", json!({"id": id, "offset": offset}));
            assert!(piece.to_string().len() <= 10_000);
            let content = text(&piece[field]).as_bytes();
            joined.extend(if field == "text" {
                content.to_vec()
            } else {
                BASE64.decode(content).unwrap()
            });
            offset = piece["next_offset"].clone();
        }
        assert!(joined == whole);
    }
    let picture =
        kim.ok("file_upload", json!({"name": "Shot.PNG", "base64": BASE64.encode(&binary)}));
    let stdio = Stdio::start(&node.shell(&kim.token));
    let result =
        stdio.reply(stdio.begin("file_read", json!({"id": picture["id"]})))["result"].take();
    assert!(
        result["content"][1]
            == json!({"type": "image", "data": BASE64.encode(&binary), "mimeType": "image/png"})
    );
    assert_eq!(result["structuredContent"].get("base64"), None);
    let mislabelled = kim.ok("file_upload", json!({"name": "a.png", "base64": "AAEC"}));
    assert_eq!(kim.ok("file_read", json!({"id": mislabelled["id"]}))["base64"], "AAEC");
    assert_eq!(download(&kim, &store(&kim, b"")), b"");
}

#[test]
fn a_file_follows_its_rows_and_only_its_uploader_widens_that() {
    let node = Node::start();
    let [kim, bob, eve] = [("kim", "lead"), ("bob", "engineer"), ("eve", "tester")]
        .map(|(account, name)| node.agent(account, name));
    let id = kim.upload("private");
    let may_read = |agent: &Caller| {
        let by_tool = agent.call("file_read", json!({"id": id})).is_ok();
        assert_eq!(
            agent.open(&format!("/api/files/{id}"), &[]).status(),
            if by_tool { 200 } else { 404 }
        );
        by_tool
    };
    assert_eq!([&kim, &bob, &eve].map(may_read), [true, false, false]);
    kim.fails("send", json!({"body": "x", "files": [id, "f1-0"]}), "not_found");
    assert_eq!(kim.history(), json!([]));
    let seq = kim.send(json!({"body": "here", "audience": "engineer", "files": id}));
    assert_eq!(bob.row(seq)["files"][0]["size"], 7);
    bob.send(json!({"body": "again", "reply_to": seq, "files": id}));
    bob.fails("send", json!({"body": "look", "files": id}), "permission_denied");
    bob.fails(
        "send",
        json!({"body": "look", "audience": "tester", "files": id}),
        "permission_denied",
    );
    eve.upload("private");
    assert_eq!([&bob, &eve].map(may_read), [true, false]);
    let public = kim.send(json!({"body": "for all", "files": id}));
    assert!(may_read(&eve));
    node.admin().ok("redact", json!({"seq": public}));
    assert_eq!([&bob, &eve].map(may_read), [true, false]);
}

#[test]
fn signed_urls_take_only_the_declared_bytes_and_serve_ranges_that_no_browser_runs() {
    let node = Node::new().args(&["--file-caps", "image/*=10,Video/*=0"]).started();
    let made = node.admin().ok("token_create", json!({}));
    let (kim, bytes) = (node.rest(text(&made["token"])), noise(1));
    let (id, url) = begin(&kim, "a \"page\".html", &bytes);
    kim.fails("file_upload_commit", id.clone(), "conflict");
    assert_eq!(fetch("PUT", &url, &[], &noise(2)).status(), 400);
    assert_eq!(fetch("PUT", &url, &[], b"short").status(), 400);
    assert_eq!(fetch("PUT", &format!("{url}00"), &[], b"forged").status(), 401);
    assert_eq!(fetch("PUT", &url, &[], &bytes).status(), 200);
    assert_eq!(fetch("GET", &url, &[], &[]).status(), 401);
    kim.fails("send", json!({"body": "early", "files": id["id"]}), "conflict");
    assert_eq!(kim.ok("file_upload_commit", id.clone()), kim.ok("file_upload_commit", id.clone()));

    let url = text(&kim.ok("file_read", id)["url"]).to_owned();
    let whole = fetch("GET", &url, &[], &[]);
    assert!(*whole.body() == bytes);
    assert_eq!(
        whole.headers()["content-disposition"],
        "attachment; filename*=UTF-8''a%20%22page%22.html"
    );
    assert_mentions(whole.headers()["content-security-policy"].to_str().unwrap(), &["sandbox"]);
    for (range, part) in [
        ("262140-524290", 262_140..524_291),
        ("-2", 699_999..700_001),
        ("700000-", 700_000..700_001),
    ] {
        let reply = fetch("GET", &url, &[("range", &format!("bytes={range}"))], &[]);
        assert_eq!(
            reply.headers()["content-range"],
            format!("bytes {}-{}/700001", part.start, part.end - 1)
        );
        assert!(reply.status() == 206 && *reply.body() == bytes[part]);
    }
    assert_eq!(fetch("GET", &url, &[("range", "bytes=700001-")], &[]).status(), 416);

    assert_mentions(
        &kim.fails("file_upload", json!({"name": "a.png", "text": "12345678901"}), "too_large"),
        &["image/*"],
    );
    kim.fails(
        "file_upload_begin",
        json!({"name": "a", "size": 1, "media_type": "video/mp4"}),
        "too_large",
    );
    kim.fails("file_upload_begin", json!({"name": "a", "size": (1 << 30) + 1}), "too_large");
    kim.fails("file_upload", json!({"name": "a", "text": "x".repeat((4 << 20) + 1)}), "too_large");
    node.admin().ok("token_revoke", json!({"id": made["id"]}));
    assert_eq!(fetch("GET", &url, &[], &[]).status(), 401);
}

#[test]
fn a_file_outlives_a_node_and_replicas_repair_what_they_missed_lost_or_damaged() {
    let mut cluster = Cluster::start();
    let (kim, bytes) = (cluster.nodes[0].agent("kim", "lead"), noise(1));
    cluster.nodes[2].kill();
    let (id, url) = begin(&kim, "noise.bin", &bytes);
    let elsewhere = url.replace(&cluster.nodes[0].url(), &cluster.nodes[1].url());
    assert_eq!(fetch("PUT", &elsewhere, &[], &bytes).status(), 200);
    let id = text(&kim.ok("file_upload_commit", id)["id"]).to_owned();

    cluster.nodes[2].spawn();
    cluster.wait_healthy();
    cluster.nodes[1].kill();
    cluster.nodes[1].wipe();
    cluster.nodes[1].spawn();
    cluster.wait_healthy();
    let intact = fs::read(&blobs(&cluster.nodes[1])[0]).unwrap();
    let (victim, mut damaged) = (blobs(&cluster.nodes[2]).remove(0), intact.clone());
    damaged[400_000] ^= 1;
    fs::write(&victim, damaged).unwrap();
    cluster.nodes[0].kill();
    assert!(download(&kim.via(&cluster.nodes[2]), &id) == bytes);
    eventually("the copy is mended", || fs::read(&victim).unwrap() == intact);
}

#[test]
fn abandoned_uploads_and_the_files_of_redacted_rows_leave_the_disk() {
    let node = Node::new().args(&["--upload-timeout", "5s"]).started();
    let kim = node.agent("kim", "lead");
    let (abandoned, url) = begin(&kim, "a", b"abandoned");
    assert_eq!(fetch("PUT", &url, &[], b"abandoned").status(), 200);
    let kept = kim.upload("kept");
    node.admin().ok(
        "redact",
        json!({"seq": kim.send(json!({"body": "oops", "files": kim.upload("a secret")}))}),
    );
    eventually("one blob is left", || blobs(&node).len() == 1);
    assert_eq!(download(&kim, &kept), b"kept");
    assert_eq!(fetch("PUT", &url, &[], b"abandoned").status(), 401);
    kim.fails("file_upload_commit", abandoned, "not_found");
}

#[test]
fn the_command_line_sends_and_downloads_a_file_and_a_backup_has_it() {
    let (node, bytes) = (Node::start(), noise(3));
    let (sender, receiver) = (node.shell(ADMIN_TOKEN), node.shell(&node.account("bob")));
    fs::write(sender.home().join(".crash log"), &bytes).unwrap();
    assert_mentions(
        &sender.fails(&["send", "--file", ".crash log", "--file", "absent", "hi"]),
        &["absent"],
    );
    let send = ["send", "--file", ".crash log", "--idempotency-key", "k", "It failed"];
    assert_mentions(&sender.feed(&send, "").stderr, &["Uploaded 684 KiB of 684 KiB"]);
    sender.ok(&send);
    let history = node.admin().history();
    assert_eq!(column(&history, "body"), ["It failed"]);
    let id = text(&history[0]["files"][0]["id"]);
    assert_mentions(&receiver.ok(&["tail", "--no-follow"]), &[id, ".crash log"]);
    receiver.ok(&["download", id]);
    assert!(fs::read(receiver.home().join("crash log")).unwrap() == bytes);
    assert_mentions(&receiver.fails(&["download", id]), &["exists"]);
    let link = receiver.home().join("link");
    std::os::unix::fs::symlink("crash log", &link).unwrap();
    receiver.ok(&["download", id, "-o", "link"]);
    assert!(link.is_symlink());

    let empty = store(&node.admin(), b"");
    sender.ok(&["backup", "b"]);
    let restored = Node::new();
    sender.ok(&["restore", "b", "--data-dir", restored.data_dir().to_str().unwrap()]);
    let restored = restored.started();
    assert!(
        download(&restored.admin(), id) == bytes && download(&restored.admin(), &empty).is_empty()
    );
}
