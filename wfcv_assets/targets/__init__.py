"""What a model is asked to predict: returns, their labels, and the side."""
