"""What federated learning gains, and what it gives away."""
