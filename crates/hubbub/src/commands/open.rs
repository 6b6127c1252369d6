//! `hubbub open`.

use hubbub_model::Name;
use hubbub_model::ops::SignInLink;

use super::{InProject, Session};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
The link works once, within five minutes. BROWSER names the program that opens it.

Examples:
  hubbub open
  hubbub open --print   Over ssh, or for another browser")]
pub struct Arguments {
    /// Only print the link
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    place: InProject,
}

pub async fn run(Arguments { print, place }: Arguments) -> anyhow::Result<()> {
    let project = place.or_default()?;
    let link = Session::new()?.call(SignInLink {}).await?;
    show(&link.url, project.as_ref(), !print)
}

/// Prints a sign-in link that leads to the project, and may start a browser on it.
pub fn show(link: &str, project: Option<&Name>, in_browser: bool) -> anyhow::Result<()> {
    // The node wrote the link, and a browser's launcher would take a file or an option too.
    anyhow::ensure!(
        link.starts_with("http://") || link.starts_with("https://"),
        "The node gave no web link."
    );
    let next = project.map(|project| format!("&next=/%3Fproject%3D{project}"));
    let link = format!("{link}{}", next.unwrap_or_default());
    terminal::print(&link)?;
    if in_browser && let Err(error) = start_browser(&link) {
        terminal::note(format!("No browser could be started ({error}). Open the link yourself."));
    }
    Ok(())
}

fn start_browser(link: &str) -> std::io::Result<()> {
    match std::env::var("BROWSER") {
        Ok(program) if !program.is_empty() => open::with_detached(link, program),
        _ => open::that_detached(link),
    }
}
