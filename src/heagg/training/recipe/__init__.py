"""How the shipped model, population and cohort are made."""
