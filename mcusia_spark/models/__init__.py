"""One folder a model, and the protocol that they follow."""
