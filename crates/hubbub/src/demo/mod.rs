//! `hubbub demo`: a node in a temporary folder, with scripted agents to watch and answer.

mod player;
mod stand_in;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Context;
use hubbub_bus::{Bus, ModelSource, Options};
use hubbub_model::Connection;
use hubbub_model::ops::{Common, ProjectCreate, SignInLink};
use hubbub_server::HttpOptions;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::player::Player;
use crate::commands::open;
use crate::terminal::{self, shell_word};
use crate::{serve, signals};

const PROJECT: &str = "shop";

#[derive(clap::Args)]
#[command(after_help = "\
It needs no model, key or network, and leaves nothing behind.

Example:
  hubbub demo")]
pub struct Arguments {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// The pause before each message
    #[arg(long, default_value_t = 1500, value_name = "MS")]
    pause_ms: u64,
    /// Print the sign-in link, and start no browser
    #[arg(long)]
    print: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, arguments.port)).await;
    let listener = listener.context("Cannot listen on that port. Choose another with --port")?;
    let url = format!("http://{}", listener.local_addr()?);
    let folder = tempfile::Builder::new().prefix("hubbub-demo-").tempdir()?;
    let mut options = Options::new(folder.path());
    options.model.source = ModelSource::None;
    let (bus, stop) = (Bus::start(options).await?, CancellationToken::new());
    let server = hubbub_server::serve(listener, bus.clone(), HttpOptions::default(), stop.clone());
    let server = tokio::spawn(server);

    let show = async {
        bus.ready().await;
        let token = serve::admin_token(folder.path())?;
        let project = PROJECT.parse()?;
        let connection = Connection { origin: Some(url.clone()), ..Connection::default() };
        let owner = bus.authenticate(token.reveal(), connection).await?;
        bus.call(&owner, Common::default(), ProjectCreate { slug: PROJECT.parse()? }).await?;
        let link = bus.call(&owner, Common::default(), SignInLink {}).await?;
        open::show(&link.url, Some(&project), !arguments.print)?;
        terminal::note(format!(
            "\nSix scripted agents are at work. For a new link, or any other command:\n  \
             HUBBUB_URL={url} HUBBUB_TOKEN=$(cat {}) hubbub open --project {project}\n\
             Ctrl-C stops the demo and deletes its data.",
            shell_word(&hubbub_client::local::admin_token_file(folder.path()))
        ));
        let pause = Duration::from_millis(arguments.pause_ms);
        Player::new(bus.clone(), token, project).play(pause).await
    };
    let outcome = tokio::select! {
        () = stop_requested => Ok(()),
        outcome = show => outcome,
    };
    bus.drain().await;
    stop.cancel();
    let served = server.await;
    bus.shutdown().await;
    served??;
    outcome
}
