"""Training a spoof detector, and adapting it to a camera."""
