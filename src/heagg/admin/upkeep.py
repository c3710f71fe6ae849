"""Changes to a group as a whole: deleting it, giving it new keys, and giving it another model."""

from heagg.admin.drafts import Options, rearranged
from heagg.admin.repository import Repository
from heagg.codes import Model
from heagg.errors import ModelError, NotFoundError, no_such_group
from heagg.faces import Progress


def delete(repository: Repository, name: str) -> None:
    connection = repository.connection

    def attempt() -> None:
        if (version := repository.versions().get(name)) is None:
            if name in connection.history.live_groups():
                connection.history.remember_deleted(name)
                hint = "nothing was deleted, and this machine no longer expects it"
                raise NotFoundError(f"there is no group named {name!r}", hint)
            raise no_such_group(name)
        connection.server.delete(name, version)
        connection.history.remember_deleted(name)

    repository.retry_on_conflict(attempt)


def rotate(repository: Repository, name: str, progress: Progress | None) -> None:
    def attempt() -> None:
        old = repository.read(name)
        repository.write(name, old, old.version, None, progress=progress)

    repository.retry_on_conflict(attempt)


def migrate(repository: Repository, name: str, model: Model, progress: Progress | None) -> None:
    def attempt() -> None:
        old = repository.read(name)
        draft = Options(model).applied(old)
        if draft.model.descriptor.sha256 != old.model.descriptor.sha256:
            raise ModelError(
                f"this model describes faces with another network than the roster of {name!r}",
                "delete the group, and enrol its photos again with --model",
            )
        draft = rearranged(draft, old.members, old)
        repository.write(name, draft, old.version, old, progress=progress)

    repository.retry_on_conflict(attempt)
