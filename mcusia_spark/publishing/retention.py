"""Delete old runs, file by file, so that nothing goes which a run did not write."""

from mcusia_spark.artifacts.files import verify_files
from mcusia_spark.artifacts.manifest import Attempt, Manifest
from mcusia_spark.errors import InputError
from mcusia_spark.publishing.store import MANIFEST, OVERVIEW, PUBLISHED, ROLLED_BACK, Status, Store


def prune(store: Store, keep: int) -> None:
    """Keep `keep` runs: the current one, then good ones, then rolled-back ones, newest first.

    The last good run stays in any case: the newest that is whole and that no gate objected to.
    """
    good = [*store.manifests(Status.PUBLISHED), store.require()][::-1]
    ranked = good + store.manifests(Status.ROLLED_BACK)[::-1]
    last_good = next((run for run in good if not run.overridden and _is_whole(store, run)), None)
    oldest_kept = min(run.finished for run in ranked[:keep])
    refused = [run for run in store.manifests(Status.REFUSED) if run.finished < oldest_kept]
    for manifest in ranked[keep:] + refused:
        # Another process may have made it current meanwhile.
        if manifest is not last_good and manifest.run_id != store.require().run_id:
            _delete_run(store, manifest)


def _is_whole(store: Store, manifest: Manifest) -> bool:
    try:
        verify_files(store.home / manifest.folder, manifest.files)
    except InputError:
        return False
    return True


def _delete_run(store: Store, manifest: Manifest) -> None:
    run = store.run(manifest.run_id)
    if not manifest.gates:
        store.tombstone(manifest.run_id).write_json(manifest.as_json())
    for attempt in (*manifest.earlier_attempts, manifest):
        _delete_attempt(store, attempt)
    for name in (MANIFEST, PUBLISHED, ROLLED_BACK):
        (run / name).delete_file()
    run.delete_if_empty()


def _delete_attempt(store: Store, attempt: Attempt) -> None:
    folder = store.home / attempt.folder
    present = folder.file_sizes().keys() & {*attempt.files, OVERVIEW}
    for name in present:
        (folder / name).delete_file()
    for table in {name.partition("/")[0] for name in attempt.files}:
        (folder / table).delete_if_empty()
    folder.delete_if_empty()
