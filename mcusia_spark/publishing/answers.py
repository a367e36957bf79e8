"""Compute a run's lists and predictions, and write them into its folder."""

from dataclasses import dataclass, field
from functools import partial

from mcusia_spark.artifacts.files import Files
from mcusia_spark.artifacts.manifest import (
    PREDICTIONS,
    RECOMMENDATIONS,
    ItemListSummary,
    ListSummary,
    RowSummary,
)
from mcusia_spark.artifacts.records import Json
from mcusia_spark.columns import PREDICTION
from mcusia_spark.config import Config
from mcusia_spark.data.requests import rows_of
from mcusia_spark.engine.progress import Stopwatch
from mcusia_spark.engine.session import together
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing.inputs import Inputs
from mcusia_spark.publishing.item_lists import ItemLists
from mcusia_spark.publishing.statistics import OutputStatistics, SourceCounts
from mcusia_spark.publishing.store import OVERVIEW
from mcusia_spark.publishing.writing import Tables, Written, write_set_aside, write_tables
from mcusia_spark.recommend.asked_pairs import AskedPairs
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.outputs import Lists, cluster_table, weight_table

_CLUSTERS = "user_clusters"
_WEIGHTS = "attribute_weights"


@dataclass
class Answers:
    files: Files
    lists: ListSummary | None = None
    predicted: RowSummary | None = None
    item_lists: ItemListSummary | None = None
    calibration: Json | None = None
    caps: list[str] = field(default_factory=list)
    user_hashes: list[float] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        tables = (self.lists, self.predicted, self.item_lists)
        escaped = sum(each.csv_escaped_cells for each in tables if each)
        if not escaped:
            return []
        return [
            f"{escaped:,} cells of the CSV got a leading apostrophe, so that no spreadsheet runs "
            "them. output.formats=csv-raw leaves them as they are."
        ]


def write_answers(
    inputs: Inputs,
    config: Config,
    makes_lists: bool,
    item_lists: ItemLists | None,
    folder: Location,
    watch: Stopwatch,
) -> Answers:
    answers = Answers(write_set_aside(inputs.report.tables, folder))
    fitted = inputs.model
    needs_chances = bool(
        (inputs.pairs and inputs.data.schema.implicit) or (item_lists and item_lists.needs_chances)
    )
    if fitted is None:
        with watch.stage("fit"):
            fitted = Fitted.fit(inputs.data, config)

    def calibrated(model: Fitted) -> Fitted:
        with watch.stage("calibrate"):
            return model.calibrated()

    def written(model: Fitted) -> Written[OutputStatistics] | None:
        if not makes_lists:
            return None
        with watch.stage("recommend"):
            return _write_lists(model, inputs, config, folder)

    if needs_chances and not fitted.calibration:
        # Lists need no calibration, and use the cores while it works on the driver.
        fitted, lists = together(partial(calibrated, fitted), partial(written, fitted))
    else:
        lists = written(fitted)
    if needs_chances:
        assert fitted.calibration
        answers.calibration = fitted.calibration.report
    answers.caps = fitted.model.caps(fitted.context, fitted.training, bool(inputs.pairs))
    if lists:
        answers.files |= lists.files
        answers.lists = ListSummary(
            **lists.total.summary(config.model.name), csv_escaped_cells=lists.csv_escaped_cells
        )
        # Users who were asked for by name may be others every time.
        if not inputs.filters.for_users:
            answers.user_hashes = lists.total.user_hashes
    if inputs.pairs:
        with watch.stage("predict"):
            predicted = _write_predictions(fitted, inputs, inputs.pairs, config, folder)
        answers.files |= predicted.files
        answers.predicted = RowSummary(
            **predicted.total.summary(config.model.name),
            csv_escaped_cells=predicted.csv_escaped_cells,
        )
    if item_lists:
        with watch.stage(item_lists.name):
            found = item_lists.compute(fitted, inputs)
            files, answers.item_lists = item_lists.write(found, folder, config.output.formats)
        answers.caps += found.caps
        answers.files |= files
    return answers


def _write_lists(
    fitted: Fitted, inputs: Inputs, config: Config, folder: Location
) -> Written[OutputStatistics]:
    catalogue = fitted.context.catalogue
    settings = config.lists
    titled = catalogue if settings.reasons else None
    for_users = inputs.filters.for_users
    user_count = max(for_users.size if for_users else inputs.data.sizes.users, 1)

    def tables(lists: Lists) -> tuple[Tables, OutputStatistics]:
        listed = lists.table(titled)
        found = {RECOMMENDATIONS: listed, _CLUSTERS: cluster_table(lists.users, lists.clusters)}
        if lists.scorer.weighs_attributes:
            found[_WEIGHTS] = weight_table(lists.context, lists.users)
        return found, OutputStatistics.of(lists, listed, settings.top_n, user_count)

    types = fitted.schemas(inputs.data, for_users)
    schemas = {
        RECOMMENDATIONS: types.lists(settings.reasons, inputs.filters.rules),
        _CLUSTERS: types.clusters(),
        _WEIGHTS: types.attribute_weights(),
    }
    parts = fitted.lists(inputs.data, inputs.filters, settings).map(tables)
    zero = OutputStatistics.zero(catalogue)
    written = write_tables(parts, zero, folder, schemas, config.output.formats)
    (folder / OVERVIEW).write_json(written.total.overview(catalogue))
    return written


def _write_predictions(
    fitted: Fitted, inputs: Inputs, pairs: AskedPairs, config: Config, folder: Location
) -> Written[SourceCounts]:
    predictions = fitted.for_predictions().predictions(pairs.data, rows_of(pairs.table))
    parts = predictions.map(lambda rows: ({PREDICTIONS: rows}, SourceCounts.of(rows, PREDICTION)))
    schemas = {PREDICTIONS: fitted.schemas(inputs.data, None, pairs.table).predictions()}
    return write_tables(parts, SourceCounts(), folder, schemas, config.output.formats)
