//! Lists the files of `web` for `src/http/pages/assets.rs` to embed.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=web");
    let (root, mut list) = (Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("web"), String::new());
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let file = entry?.into_path();
        if file.extension().is_some_and(|kind| kind == "js" || kind == "css" || kind == "svg") {
            let path = file.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
            writeln!(list, "({path:?}, include_str!({file:?})),")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("web_files.rs"), format!("&[{list}]"))?)
}
