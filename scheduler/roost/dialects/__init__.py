"""The languages of other batch systems. Each parses, translates to the model and renders."""
