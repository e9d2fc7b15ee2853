"""A tree of files, and where to get its objects."""

from squad.core.reports import Record


class Comparison(Record):
    """What the `compare` option adds to a checkout."""

    name: str
    commit: str | None = None
    """None until a worker has looked `name` up in `Files.repo`."""
    shallow: tuple[str, ...] = ()
    """The commits at which the history ends."""
    layer: str | None = None
    """The blob that holds the history, unless workers fetch it."""


class Submodule(Record):
    path: str
    commit: str | None
    tree: str
    layers: tuple[str, ...]


class Files(Record):
    repo: str | None = None
    """Where workers fetch `commit`. Without it, the first layer holds that."""
    ref: str | None = None
    commit: str | None = None
    """The checkout's HEAD. None in a repository without commits, and until `ref` has been resolved."""
    tree: str | None = None
    layers: tuple[str, ...] = ()
    """Git packs among the conversation's blobs, each adding to those before it."""
    subdirectory: str = "."
    source: str | None = None
    """The root of the repository that the snapshot was taken from."""
    comparison: Comparison | None = None
    submodules: tuple[Submodule, ...] = ()
    identity: dict[str, str] = {}
    """The git settings there that say whose commits are."""
    is_edited: bool = False
    """Whether an agent may have changed them."""
    given: "Files | None" = None
    """If so, what the caller gave, where that is known."""

    @property
    def unedited(self) -> "Files | None":
        """The only files on which the set-up command may have the network."""
        return self.given if self.is_edited else self

    @property
    def blobs(self) -> tuple[str, ...]:
        """Every layer that a checkout needs."""
        history = [self.comparison.layer] if self.comparison and self.comparison.layer else []
        submodules = [name for submodule in self.submodules for name in submodule.layers]
        return tuple(dict.fromkeys([*self.layers, *history, *submodules, *(self.given.blobs if self.given else ())]))

    def after(self, tree: str, *layers: str) -> "Files":
        all_layers = tuple(dict.fromkeys((*self.layers, *layers)))
        return self.model_copy(update={"tree": tree, "layers": all_layers, "is_edited": True, "given": self.unedited})


def layer_name(tip: str, without: str | None = None) -> str:
    """Object ids say what a pack holds, so it need not be built to learn that it is already stored."""
    return f"{tip}-{without or 'whole'}"


def history_name(head: str, other: str) -> str:
    return f"{head}...{other}"


def layer_ends(name: str) -> tuple[str, str | None]:
    tip, _, without = name.partition("-")
    return tip, None if without == "whole" else without
