"""From shares of the scores to one bit for each group. protocols/comparison.md specifies it.

The terminal garbles the test "does any score reach its cutoff?", and the server evaluates it
without learning the result. `terminal` and `server` are the two halves, and do no I/O.
"""
