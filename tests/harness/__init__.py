"""What the cluster tests, the demo and the benchmark share."""
