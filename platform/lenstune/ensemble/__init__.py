"""Several models as one predictor."""
