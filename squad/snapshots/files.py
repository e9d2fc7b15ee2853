"""A tree of files, and where to get its objects."""

from squad.core.reports import Record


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

    def after(self, tree: str, *layers: str) -> "Files":
        return self.model_copy(update={"tree": tree, "layers": tuple(dict.fromkeys((*self.layers, *layers)))})


def layer_name(tip: str, without: str | None = None) -> str:
    """Object ids say what a pack holds, so it need not be built to learn that it is already stored."""
    return f"{tip}-{without or 'whole'}"


def layer_ends(name: str) -> tuple[str, str | None]:
    tip, _, without = name.partition("-")
    return tip, None if without == "whole" else without
