"""The lists of `mcusia-plus` for a log with times. docs/models.md gives the formulas.

events        history.py, evidence.py
sources       trends.py, transitions.py, taste.py, content.py, habits.py, joined in snapshot.py
first stage   retrievers.py
second stage  features.py, ranker.py, and cutoffs.py and examples.py, which train it
answers       lists.py, reasons.py, scorer.py

Those need no Spark session. counting.py and training.py distribute them.
"""
