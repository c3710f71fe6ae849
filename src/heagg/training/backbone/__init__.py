"""Training the network that turns a face into a descriptor."""
