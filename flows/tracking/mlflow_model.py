"""A certified model as an MLflow model. MLflow copies this file and runs it to load one."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from fair_seldonian import load_model


class CertifiedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.classifier = load_model(context.artifacts["model"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> np.ndarray:
        """Decisions in the labels' own values, for raw rows."""
        return self.classifier.predict(model_input)


set_model(CertifiedModel())
