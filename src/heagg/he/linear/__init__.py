"""The linear step: BFV with a shared polynomial, which leaves each party one share of a result.

The half of a ciphertext that is public never changes, so its products with the rows are made
once, as hints. A query then costs dot products of integers. protocols/linear.md specifies it.

A share is a fraction of q in 32 bits. The server's, less the terminal's, is 2³²/t times a row's
inner product with the query, plus a noise of less than 2³²/4t.
"""
