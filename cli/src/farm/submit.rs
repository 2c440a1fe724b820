//! `samebits submit`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use samebits_agent::{Grants, Store, Worker};
use samebits_model::farm::{Package, StudyId};
use samebits_model::report::Report;
use samebits_model::study::Study;
use samebits_model::text::quoted;
use samebits_proto::{Client, digests, from_json, random, to_json, transfer, v1};
use serde_json::json;

use super::remote::Remote;
use super::wait::{interrupted, persist, until_ended};
use super::{show, status};
use crate::check::export::Export;
use crate::local::{self, INCONCLUSIVE, stop};
use crate::render;

/// A blob can expire between an upload and the submission, but not time after time.
const MOST_UPLOADS: u32 = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: samebits_project::Options,
    /// Wait for the report, and exit as `check` does
    #[arg(long, help_heading = "The farm")]
    wait: bool,
    /// Leave the differing artifacts, the bundles and the logs in this folder
    #[arg(long, value_name = "DIR", requires = "wait", help_heading = "The farm")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    export: Export,
    /// Where to pack the source [default: $TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR", help_heading = "The farm")]
    work: Option<PathBuf>,
    /// Taken so that a command line of `check` works here too; the agents' slots decide
    #[arg(long = "jobs", hide = true)]
    _jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    ensure!(args.wait || !args.export.is_wanted(), "--html and --junit need --wait");
    args.export.begin()?;
    args.project.own_folders.extend(args.export.paths().cloned());
    args.project.output_directories.extend(args.keep.iter().chain(&args.work).cloned());
    let cancel = local::cancel_on_interrupt()?;
    args.remote.run(async |client| {
        let submit = async {
            // Cancelling nothing tries the address and the token before the source is packed, which can take minutes.
            client.studies().cancel(v1::CancelRequest::default()).await?;
            let worker =
                match Worker::open(&local::work_folder(args.work.clone()), "local".to_owned(), Grants::default()) {
                    Ok(worker) => worker,
                    Err(error) => return Ok(stop(&cancel, &error, INCONCLUSIVE)),
                };
            let (store, say) = (worker.store(), |line: &str| eprintln!("{line}"));
            match samebits_project::load(
                &args.project,
                store.folder(),
                worker.folder(),
                worker.sandbox(),
                &cancel,
                &say,
            ) {
                Ok(loaded) => study(client, &args, store, &loaded.study).await,
                Err(error) => Ok(stop(&cancel, &error, error.exit_code())),
            }
        };
        tokio::select! {
            status = submit => status,
            () = interrupted(&cancel) => Ok(stop(&cancel, &"", INCONCLUSIVE)),
        }
    })
}

async fn study(client: &Client, args: &Args, store: &Store, study: &Study) -> anyhow::Result<ExitCode> {
    let (name, json) = (&study.recipe.name, args.remote.json);
    let id = send(client, store, study).await?;
    if !args.wait {
        let value = json!({"study": id, "name": name, "version": study.recipe.version, "verdict": null});
        return show::done(
            json,
            &value,
            &format!("{name}: study {id} is queued; see `samebits status {}`", quoted(name)),
        );
    }
    let detail = until_ended(client, name, id).await?;
    if detail.report_json.is_empty() {
        return status::unfinished(&detail, json);
    }
    let mut report: Report = from_json(&detail.report_json)?;
    if args.keep.is_none() && !args.export.is_wanted() {
        return render::show(&report, json, Some(name));
    }
    // The study's answer is worth more than its files, so it is printed whatever becomes of them.
    let keep = async {
        for blob in report.blobs().into_iter().filter(|blob| !store.contains(*blob)) {
            transfer::download(client, id, blob, &store.path(blob)).await.context("cannot fetch the files to keep")?;
        }
        crate::check::keep::save(&mut report, store, args.keep.as_deref())
    };
    let kept = keep.await.inspect_err(|error| eprintln!("samebits: {error:#}"));
    let exported = args.export.finish(&report, store);
    exported.and(render::show(&report, json, kept.is_err().then_some(name)))
}

async fn send(client: &Client, store: &Store, study: &Study) -> anyhow::Result<StudyId> {
    let submission = v1::Submission {
        package: Some(Package::manual(&study.recipe.name).into()),
        study_json: to_json(study),
        key: random::<16>().into(),
        ..Default::default()
    };
    for _ in 0..MOST_UPLOADS {
        let reply = persist(async || Ok(client.studies().submit(submission.clone()).await?)).await?.into_inner();
        if reply.study != 0 {
            return Ok(reply.study);
        }
        let missing = digests(&reply.missing)?;
        persist(async || Ok(transfer::upload(client, store.folder(), &missing).await?)).await?;
    }
    bail!("the coordinator keeps losing the source")
}
