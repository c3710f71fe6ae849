"""Lower bounds on heagg's costs."""
