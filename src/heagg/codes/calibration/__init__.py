"""A model's score distributions, and the thresholds that follow from them."""
