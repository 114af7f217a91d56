//! `writegate completions` and `writegate man`, both made from the arguments' own definitions.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, Done};
use crate::{service::failure::Failure, ui::terminal::printed};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to print the script for
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for each command into this folder instead, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(&Completions { shell }: &Completions) -> Done {
    // Into memory first, since the generator panics if its reader goes away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "writegate", &mut script);
    printed(io::stdout().write_all(&script));
    Ok(0)
}

pub fn man(Man { out }: Man) -> Done {
    let command = Arguments::command().disable_help_subcommand(true);
    let Some(folder) = out else {
        printed(clap_mangen::Man::new(command).render(&mut io::stdout()));
        return Ok(0);
    };
    fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder)).map_err(
        |error| Failure::failed(format!("can't write the pages to {}: {error}", folder.display())),
    )?;
    Ok(0)
}
