"""Commands that act as administrator and terminal at once: the demo and the doctor."""
