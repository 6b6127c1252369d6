//! TLS on the HTTP port, and the clients' trust in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use reqwest::Certificate;
use reqwest::blocking::Client;

use crate::support::*;

/// Puts a pair in a new folder and swaps a link to it, as Kubernetes does with a Secret.
fn mount(home: &Path, version: &str, pair: &Pair) {
    fs::create_dir(home.join(version)).unwrap();
    fs::write(home.join(version).join("tls.crt"), &pair.certificate).unwrap();
    fs::write(home.join(version).join("tls.key"), &pair.key).unwrap();
    symlink(version, home.join("next")).unwrap();
    fs::rename(home.join("next"), home.join("live")).unwrap();
}

fn with_files(pair: &Pair) -> Node {
    let node = Node::new().env("HUBBUB_TLS_CERT", "live/tls.crt");
    mount(node.machine.home(), "first", pair);
    node.env("HUBBUB_TLS_KEY", "live/tls.key")
}

fn trusting(authority: &Authority) -> Client {
    let root = Certificate::from_pem(authority.pem().as_bytes()).unwrap();
    Client::builder().tls_certs_only([root]).no_proxy().timeout(PATIENCE).build().unwrap()
}

fn is_ready(client: &Client, url: &str) -> bool {
    let reply = client.get(format!("{url}/readyz")).send();
    reply.and_then(|reply| reply.error_for_status()?.bytes()).is_ok()
}

/// A node that is ready, and its URL.
fn start(authority: &Authority) -> (Node, String) {
    let mut node = with_files(&authority.issue());
    let (url, client) = (node.url().replace("http:", "https:"), trusting(authority));
    node.spawn();
    eventually("the node is ready", || is_ready(&client, &url));
    (node, url)
}

#[test]
fn clients_trust_the_named_authority_and_remember_it() {
    let authority = Authority::named("ours");
    let (node, url) = start(&authority);
    let shell = Shell::new().env("HUBBUB_URL", &url).env("HUBBUB_TOKEN", ADMIN_TOKEN);
    let file = Authority::named("theirs").save_in(shell.home());
    let trusting = shell.clone().env("HUBBUB_CA_FILE", &file);
    assert_mentions(&trusting.fails(&["send", "no"]), &["Cannot trust", "HUBBUB_CA_FILE"]);
    let absent = shell.clone().env("HUBBUB_CA_FILE", "absent.pem");
    assert_mentions(&absent.fails(&["send", "no"]), &["HUBBUB_CA_FILE", "absent.pem"]);

    authority.save_in(shell.home());
    assert!(trusting.feed(&["login", &url], ADMIN_TOKEN).status.success());
    let harness = Stdio::start(&shell.unset("HUBBUB_URL").unset("HUBBUB_TOKEN"));
    harness.say("over TLS");
    assert_eq!(column(&harness.history(), "body"), ["over TLS"]);
    let file = harness.ok("file_read", json!({"id": harness.upload("notes")}));
    assert!(text(&file["url"]).starts_with(&url), "{file}");
    assert_mentions(&node.admin().fails("whoami", json!({}), "invalid_argument"), &["https://"]);
}

#[test]
fn a_new_certificate_is_served_without_a_restart_and_a_bad_one_is_not() {
    let (old, new) = (Authority::named("old"), Authority::named("new"));
    let (node, url) = start(&old);
    let connected = trusting(&old);
    assert!(is_ready(&connected, &url));

    let mismatched = Pair { key: new.issue().key, ..new.issue() };
    mount(node.machine.home(), "second", &mismatched);
    eventually("it is refused", || node.log().contains("not the certificate's key"));
    assert!(is_ready(&trusting(&old), &url));

    mount(node.machine.home(), "third", &new.issue());
    eventually("it is served", || is_ready(&trusting(&new), &url));
    assert!(!is_ready(&trusting(&old), &url));
    assert!(is_ready(&connected, &url), "an open connection was cut");
}

#[test]
fn unusable_files_stop_the_start_and_are_named() {
    let authority = Authority::named("ours");
    for (pair, named) in [
        (Pair { certificate: "text".into(), ..authority.issue() }, "HUBBUB_TLS_CERT"),
        (Pair { key: "text".into(), ..authority.issue() }, "HUBBUB_TLS_KEY"),
        (Pair { key: authority.issue().key, ..authority.issue() }, "HUBBUB_TLS_KEY"),
    ] {
        let refusal = with_files(&pair).machine.fails(&["serve", "--listen", "127.0.0.1:0"]);
        assert_mentions(&refusal, &[named, "live/tls."]);
    }
}

#[test]
fn plain_http_beyond_loopback_needs_a_declared_proxy() {
    // No machine has this address, so even a start that is allowed opens no port.
    let serve = ["serve", "--listen", "192.0.2.1:7801"];
    assert_mentions(&Shell::new().fails(&serve), &["--tls-cert", "HUBBUB_BEHIND_TLS_PROXY"]);
    let proxied = Shell::new().env("HUBBUB_BEHIND_TLS_PROXY", "true");
    assert_mentions(&proxied.fails(&serve), &["Cannot listen on 192.0.2.1"]);
}
