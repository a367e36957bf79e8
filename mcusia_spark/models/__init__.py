"""One module a model, and what they share: serving, explaining, saving."""
