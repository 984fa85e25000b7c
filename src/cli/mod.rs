//! The `sumfac` command. Everything but `serve` is a client.

mod bench;
mod connection;
mod files;
mod mesh_outputs;
mod optimize;
mod repair;
mod serve;
mod solve;
mod telemetry;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::telemetry::TelemetryOptions;
use crate::service::ServerOptions;

/// Matrix-free, high-order finite element operators on a GPU, over gRPC.
#[derive(Parser)]
#[command(name = "sumfac", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object on standard output.
    #[arg(long, global = true, env = "SUMFAC_JSON", display_order = 100)]
    json: bool,
    #[command(flatten)]
    telemetry: TelemetryOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server.
    Serve(ServerOptions),
    /// Solve the problem that a TOML file describes.
    Solve(solve::Options),
    /// Move a mesh's nodes to improve its cells, untangling them if need be.
    Optimize(optimize::Options),
    /// Mend a mesh's few inverted cells, moving only the nodes around them.
    Repair(repair::Options),
    /// Check a server's answers against reference cases.
    Verify(verify::Options),
    /// Time a server's work.
    #[command(subcommand)]
    Bench(bench::Command),
}

/// What a command has to say, for programs and for people.
trait Report: serde::Serialize + std::fmt::Display {
    fn succeeded(&self) -> bool {
        true
    }

    fn print(&self, json: bool) -> anyhow::Result<bool> {
        let text = if json { serde_json::to_string(self)? } else { self.to_string() };
        writeln!(std::io::stdout(), "{}", text.trim_end())?;
        Ok(self.succeeded())
    }
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let json = arguments.json;
    let mut warnings = Vec::new();
    // Each running call may block a thread on its device, and no session should wait for one.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(4096).build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(arguments, &mut warnings));
        // Work that has outlived the grace period must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => (),
        Err(error) => {
            let message = describe(&error);
            warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
            eprintln!("error: {message}");
            if json {
                println!("{}", serde_json::json!({ "error": message, "warnings": warnings }));
            }
        }
    }
    ExitCode::FAILURE
}

/// `warnings` gathers them as they arise, since one may tell why the command then fails.
async fn run(
    Arguments { command, json, telemetry }: Arguments,
    warnings: &mut Vec<String>,
) -> anyhow::Result<bool> {
    let _telemetry = telemetry.start(matches!(command, Command::Serve(_)))?;
    match command {
        Command::Serve(options) => serve::run(options, json).await.map(|()| true),
        Command::Solve(options) => solve::run(options, warnings).await?.print(json),
        Command::Optimize(options) => optimize::run(options, warnings).await?.print(json),
        Command::Repair(options) => repair::run(options, warnings).await?.print(json),
        Command::Verify(options) => verify::run(options).await?.print(json),
        Command::Bench(command) => command.run(json).await,
    }
}

/// On standard error, where that is a terminal.
fn progress_bar() -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {msg:44} {wide_bar} {elapsed}")?;
    let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    Ok(bar)
}

fn ending_name(ending: crate::client::proto::Ending) -> String {
    ending.as_str_name().trim_start_matches("ENDING_").to_lowercase()
}

/// An error and its causes on one line, with only the message of a gRPC status.
fn describe(error: &anyhow::Error) -> String {
    let text =
        |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<tonic::Status>() {
            Some(status) => format!("{} ({:?})", status.message(), status.code()),
            None => cause.to_string(),
        };
    error.chain().map(text).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_flag_of_serve_has_an_environment_variable() {
        let mut command = super::Arguments::command();
        command.build();
        for flag in command
            .find_subcommand("serve")
            .unwrap()
            .get_arguments()
            .filter(|flag| flag.get_id() != "help")
        {
            let expected =
                format!("SUMFAC_{}", flag.get_long().unwrap().to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env().unwrap().to_str(), Some(expected.as_str()));
        }
    }
}
