"""scikit-learn's models: the built-in linear ones, and any estimator of a user's."""
