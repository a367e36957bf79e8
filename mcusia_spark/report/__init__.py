"""One offline HTML page for a run, an evaluation or a reproduction."""
