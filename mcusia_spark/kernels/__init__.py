"""The first paper's equations in NumPy and SciPy. Several models use them, and they are public."""
