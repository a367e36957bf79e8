"""From any fitted model to lists and predictions: filters, fallbacks and reasons."""
