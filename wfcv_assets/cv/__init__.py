"""The method: folds, purge, labels, fits, nested selection and signals."""
