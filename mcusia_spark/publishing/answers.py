"""Compute a run's lists and predictions, and write them into its folder."""

from dataclasses import dataclass, field

from mcusia_spark.artifacts.files import Files
from mcusia_spark.artifacts.manifest import PREDICTIONS, RECOMMENDATIONS, ListSummary, RowSummary
from mcusia_spark.columns import PREDICTION
from mcusia_spark.config import Config
from mcusia_spark.data.requests import rows_of
from mcusia_spark.io.storage import Location
from mcusia_spark.io.tables import Table
from mcusia_spark.publishing.inputs import Inputs
from mcusia_spark.publishing.statistics import OutputStatistics, SourceCounts
from mcusia_spark.publishing.store import OVERVIEW
from mcusia_spark.publishing.writing import Tables, write_tables
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.outputs import Lists, cluster_table, weight_table

_CLUSTERS = "user_clusters"
_WEIGHTS = "attribute_weights"


@dataclass(frozen=True)
class WrittenLists:
    files: Files = field(default_factory=dict)
    summary: ListSummary | None = None
    user_hashes: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class WrittenPredictions:
    files: Files = field(default_factory=dict)
    summary: RowSummary | None = None


def write_lists(fitted: Fitted, inputs: Inputs, config: Config, folder: Location) -> WrittenLists:
    catalogue = fitted.context.catalogue
    settings = config.lists
    for_users = inputs.filters.for_users
    user_count = max(for_users.size if for_users else inputs.data.sizes.users, 1)

    def tables(lists: Lists) -> tuple[Tables, OutputStatistics]:
        listed = lists.table(settings.reasons)
        found = {RECOMMENDATIONS: listed, _CLUSTERS: cluster_table(lists.users, lists.clusters)}
        if lists.scorer.weighs_attributes:
            found[_WEIGHTS] = weight_table(lists.context, lists.users)
        return found, OutputStatistics.of(lists, listed, settings.top_n, user_count)

    types = fitted.schemas(inputs.data, for_users)
    schemas = {
        RECOMMENDATIONS: types.lists(settings.reasons),
        _CLUSTERS: types.clusters(),
        _WEIGHTS: types.attribute_weights(),
    }
    parts = fitted.lists(inputs.data, inputs.filters, settings).map(tables)
    zero = OutputStatistics.zero(catalogue)
    written = write_tables(parts, zero, folder, schemas, config.output.formats)
    statistics = written.total
    (folder / OVERVIEW).write_json(statistics.overview(catalogue))
    summary = ListSummary(
        **statistics.summary(config.model.name), csv_escaped_cells=written.csv_escaped_cells
    )
    # Users who were asked for by name may be others every time.
    return WrittenLists(written.files, summary, [] if for_users else statistics.user_hashes)


def write_predictions(
    fitted: Fitted, inputs: Inputs, pairs: Table, config: Config, folder: Location
) -> WrittenPredictions:
    predictions = fitted.for_predictions().predictions(inputs.data, rows_of(pairs))
    parts = predictions.map(lambda rows: ({PREDICTIONS: rows}, SourceCounts.of(rows, PREDICTION)))
    schemas = {PREDICTIONS: fitted.schemas(inputs.data, None, pairs).predictions()}
    written = write_tables(parts, SourceCounts(), folder, schemas, config.output.formats)
    summary = RowSummary(
        **written.total.summary(config.model.name), csv_escaped_cells=written.csv_escaped_cells
    )
    return WrittenPredictions(written.files, summary)
