"""The second paper's model, and the k-NN baselines that it is compared with."""
