"""The default head, and how a head is chosen and built. The paper's is `training.paper`."""
