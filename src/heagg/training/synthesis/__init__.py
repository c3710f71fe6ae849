"""Training a generator that turns a face in another spectrum into a visible one."""
