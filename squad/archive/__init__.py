"""The archive: named objects in a folder or a bucket. It knows nothing of what they hold, nor of Redis."""

from squad.archive.objects import Archive, ArchiveError, Folder, MissingObjectError, open_archive

__all__ = ["Archive", "ArchiveError", "Folder", "MissingObjectError", "open_archive"]
