"""What a stolen terminal is worth after it has been revoked."""

from collections.abc import Iterator

from heagg.audit.deployment import deploy, goes_through, row_masks
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.statistics import bits_guessed
from heagg.he import centred
from heagg.protocol.header import CHECK_ROWS

_NEEDLE_BYTES = 32


class Revocation(Attack):
    name = "revocation"
    section = "Renewability"
    attacker = "A terminal's key, and the database before and after it is revoked"
    method = (
        "The mask key is unwrapped while the terminal is listed, and then used on both versions. "
        "The server goes on answering the revoked terminal."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        faces = lab.cohort.enrolled[lab.groups[0]]
        with deploy(lab.model) as site:
            site.enrol("group", faces)
            door, codes = site.add_terminal("group"), site.codes("group")
            old = site.repository.header("group")
            mask_key, (old_rows,) = door.key.mask_key(old), site.rows(old)
            site.admin.terminals.revoke(door.name)
            new = site.repository.header("group")
            (new_rows,), copy = site.rows(new), site.files()
            is_served = goes_through(lambda: site.terminal(door.name).verify("group", faces[0]))

        before, after = (
            centred(rows - row_masks(mask_key, header)[0])[:-CHECK_ROWS]
            for rows, header in ((old_rows, old), (new_rows, new))
        )
        yield bits_guessed("Bits of the code, from an earlier copy", before, codes, "open")
        yield bits_guessed("Bits of the code, after the revocation", after, codes, "claimed")
        yield counted("Members whom the revoked terminal accepts", is_served, "claimed", 1)
        left = sum(row.tobytes()[:_NEEDLE_BYTES] in copy for row in old_rows)
        yield counted("Old rows left in the database file", left, "claimed", len(old_rows))
