"""The counterfactual: a weighting estimator, averaged with the model."""
