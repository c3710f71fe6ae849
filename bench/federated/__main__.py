"""The experiments of docs/federated.md: `python -m bench.federated gain SITE.npz...`.

Each argument is a site's descriptor set, or several joined by commas. Finished runs are kept in
.benchmarks/federated; delete that folder after a change to the data or the code.
"""

import click

from bench.federated.fedface import fedface
from bench.federated.gain import defaults, gain
from bench.federated.privacy import privacy
from bench.federated.templates import templates

main = click.Group(commands=[gain, defaults, privacy, fedface, templates], help=__doc__)

if __name__ == "__main__":
    main()
