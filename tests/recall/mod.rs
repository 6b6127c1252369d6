//! Recall with the real default model. These are the only tests that download one, and they do it
//! once, by having a node do it.

mod evaluation;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hubbub_embed::{Model, OPTIONAL_FILES, REQUIRED_FILES};

use crate::memory::{Memory, RECALL, texts};
use crate::support::*;

const MODEL: &str = "HUBBUB_EMBEDDING_MODEL";
const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
const NETWORK_VARIABLES: [&str; 6] =
    ["HF_ENDPOINT", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

const ENTRIES: [&str; 4] = [
    "Nobody ships to production on Friday afternoon.",
    "Stripe is the payment processor.",
    "Logs are JSON on stdout.",
    "Passwords are hashed with Argon2id.",
];
/// It shares no word with its answer, the second entry.
const PARAPHRASE: &str = "who handles our credit card charges?";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("models");
    // A blank variable is one that is not set.
    let mut node = Node::new().env(MODEL, "").env("HUBBUB_MODEL_CACHE", cache.to_str().unwrap());
    for name in NETWORK_VARIABLES {
        std::env::var(name).iter().for_each(|value| node.set(name, value));
    }
    let node = node.started();
    node.admin().remember("The first entry fetches the model.");
    hybrid(&node.admin(), "model");
    cache.join(NAME.replace('/', "--"))
});

fn node_with_model() -> Node {
    Node::new().env(MODEL, FOLDER.to_str().unwrap())
}

/// The answer once everything is embedded.
#[track_caller]
fn hybrid(caller: &Caller, question: &str) -> Value {
    until_some("recall is hybrid", || {
        Some(caller.recall(question)).filter(|it| it["mode"] == "hybrid")
    })
}

fn link_model_into(folder: &Path) {
    fs::create_dir_all(folder.join("1_Pooling")).unwrap();
    for name in OPTIONAL_FILES.into_iter().chain(REQUIRED_FILES) {
        std::os::unix::fs::symlink(FOLDER.join(name), folder.join(name)).unwrap();
    }
}

fn vectors_of(node: &Node) -> Vec<u8> {
    let files = node.files().into_iter().filter(|it| it.iter().any(|part| part == "vectors"));
    files.flat_map(|file| fs::read(file).unwrap_or_default()).collect()
}

#[test]
fn our_vectors_are_those_of_the_reference_implementation() {
    let lines = include_str!("reference.jsonl").lines().map(|line| line.parse().unwrap());
    let reference = Value::Array(lines.collect());
    let model = Model::load(&FOLDER).unwrap();
    let in_one_batch = model.embed(&column(&reference, "text"));
    assert_eq!(in_one_batch.len(), 5);
    for (batched, case) in in_one_batch.iter().zip(items(&reference)) {
        let text = text(&case["text"]);
        let expected: Vec<f32> = serde_json::from_value(case["vector"].clone()).unwrap();
        for ours in [batched, &model.embed_query(text.split_whitespace().map(|word| (word, 0.0)))] {
            let errors = ours.iter().zip(&expected).map(|(ours, theirs)| (ours - theirs).abs());
            let error =
                errors.fold(0.0, |worst, error| std::cmp::max_by(worst, error, f32::total_cmp));
            println!("largest error: {error:e}");
            assert!(ours.len() == expected.len() && error < 1e-5, "{error} in {text:?}");
        }
    }
}

#[test]
fn recall_goes_by_meaning_at_once_and_returns_no_noise() {
    let node = node_with_model().started();
    let kim = node.agent("kim", "lead");
    ENTRIES.iter().for_each(|entry| _ = kim.remember(entry));
    assert_eq!(texts(&hybrid(&kim, PARAPHRASE))[0], ENTRIES[1]);
    for unrecorded in ["how do I tune a guitar?", "what did we decide about the offsite?", "E4711"]
    {
        assert_eq!(kim.recall(unrecorded)["results"], json!([]), "{unrecorded}");
    }

    let terse = kim.remember("We use Prisma for database access.");
    assert_eq!(kim.recall("what did we decide about the ORM?")["results"][0]["id"], terse["id"]);

    let rival = kim.remember("We take payments through Adyen.");
    assert_eq!(column(&rival["similar"], "text"), [ENTRIES[1]]);
    kim.ok("memory_set", json!({"key": "mascot", "value": "a purple otter"}));
    let at_once = kim.recall("which animal represents the team?");
    assert_eq!((texts(&at_once)[0], text(&at_once["mode"])), ("a purple otter", "hybrid"));

    let filler = "The committee went through the quarterly agenda point by point. ".repeat(200);
    let long = kim.remember(&format!("{filler}\n\nDogs are welcome in the office."));
    assert_eq!(hybrid(&kim, "can I bring my puppy to work?")["results"][0]["id"], long["id"]);
}

#[test]
fn without_its_model_recall_goes_by_words_and_catches_up_when_it_arrives() {
    let nowhere = Port::claim();
    let node = Node::new().env(MODEL, NAME).env("HF_ENDPOINT", &nowhere.url()).started();
    let (admin, cache) = (node.admin(), node.data_dir().join("models"));
    admin.say("A node without memory wants no model.");
    assert_eq!(admin.recall("anything"), json!({"results": [], "mode": "lexical"}));
    assert!(!cache.exists());

    ENTRIES.iter().for_each(|entry| _ = admin.remember(entry));
    eventually("it says why", || node.log().contains("words alone"));
    let by_words = admin.recall(PARAPHRASE);
    assert_eq!((texts(&by_words), text(&by_words["mode"])), (vec![], "lexical"));
    assert_mentions(text(&by_words["hint"]), &["list_memory"]);
    assert_eq!(texts(&admin.recall("hashing a password")), [ENTRIES[3]]);

    link_model_into(&cache.join("arriving"));
    fs::rename(cache.join("arriving"), cache.join(FOLDER.file_name().unwrap())).unwrap();
    assert_eq!(texts(&hybrid(&admin, PARAPHRASE))[0], ENTRIES[1]);
}

#[test]
fn vectors_outlast_a_restart_but_not_their_model_or_their_entry() {
    let mut node = Node::new().started();
    let (admin, folder) = (node.admin(), node.machine.home().join("model"));
    ENTRIES.iter().for_each(|entry| _ = admin.remember(entry));
    link_model_into(&folder);
    node.set(MODEL, folder.to_str().unwrap());
    // A header of 48 bytes, and a record of 408 for each passage.
    let saved = |node: &Node, passages: usize| {
        let is_whole = |bytes: &Vec<u8>| bytes.len() == 48 + 408 * passages;
        until_some("the vectors are saved", || Some(vectors_of(node)).filter(is_whole))
    };
    node.restart();
    let (first, answer) = (saved(&node, 4), hybrid(&admin, PARAPHRASE));

    // Any vector that was made again would be appended before the next entry's.
    node.restart();
    eventually("the model is loaded", || node.process().stderr().contains("model is loaded"));
    admin.remember("One more.");
    let second = saved(&node, 5);
    assert_eq!(second[..first.len()], first);

    admin.ok("forget", json!({"id": "m5"}));
    assert_eq!(saved(&node, 4), first);
    assert_eq!(hybrid(&admin, PARAPHRASE), answer);

    let pooling = folder.join("1_Pooling/config.json");
    fs::remove_file(&pooling).unwrap();
    fs::write(pooling, r#"{"pooling_mode_cls_token": true}"#).unwrap();
    node.restart();
    eventually("they are made again", || saved(&node, 4)[48..] != first[48..]);
    assert_eq!(texts(&hybrid(&admin, "payment processor"))[0], ENTRIES[1]);
}

#[test]
fn a_broken_model_is_named_and_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    link_model_into(folder.path());
    for name in REQUIRED_FILES.into_iter().rev() {
        let (path, whole) = (folder.path().join(name), fs::read(FOLDER.join(name)).unwrap());
        fs::remove_file(&path).unwrap();
        fs::write(&path, &whole[..(whole.len() / 2).min(1 << 20)]).unwrap();
        assert_mentions(&Model::load(folder.path()).err().unwrap().to_string(), &[name]);
    }
    let node = Node::new().env(MODEL, folder.path().to_str().unwrap()).started();
    node.admin().remember(ENTRIES[0]);
    eventually("it says why", || node.log().contains("config.json"));
    assert_eq!(node.admin().ok(RECALL, json!({"query": "friday"}))["results"][0]["id"], "m1");
}
