"""Built-in features and those that users bring."""
