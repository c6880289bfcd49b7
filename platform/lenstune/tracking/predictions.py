"""The test predictions that a search or a comparison left in MLflow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.exceptions import MlflowException

from lenstune.errors import UserError, suggestion
from lenstune.evaluation.predictions import Predictions
from lenstune.tracking.store import check_store, open_store, plain_failures
from lenstune.workspace import Workspace

__all__ = ["PREDICTIONS", "read_predictions"]

PREDICTIONS = "predictions"


@plain_failures()
def read_predictions(workspace: Workspace, name: str) -> Predictions:
    check_store(workspace)
    client = open_store(workspace)
    if (experiment := client.get_experiment_by_name(name)) is None:
        names = [each.name for each in client.search_experiments() if each.name != "Default"]
        raise UserError(f"MLflow has no experiment {name}. {suggestion(name, names)}")
    # Newest first.
    runs = client.search_runs([experiment.experiment_id], f"tags.{PREDICTIONS} = 'logged'")
    if not runs:
        raise UserError(f"The experiment {name} has not finished. Run it again, and it goes on.")
    with TemporaryDirectory() as folder:
        try:
            path = client.download_artifacts(runs[0].info.run_id, PREDICTIONS, folder)
        except (MlflowException, OSError) as error:
            where = runs[0].info.artifact_uri
            raise UserError(f"The predictions of {name} cannot be read from {where}.") from error
        return Predictions.load(Path(path))
