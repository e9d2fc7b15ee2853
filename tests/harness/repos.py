import os
import subprocess

IDENTITY = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}


def git(folder, *arguments, stdin=None):
    done = subprocess.run(["git", *arguments], cwd=folder, env=os.environ | IDENTITY, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def make_repo(folder, files):
    write(folder, files)
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=First")
    return folder


def everything_in(folder, *, with_git=False):
    """Each file's content, or its link's target, and whether it is executable."""
    paths = (path for path in folder.rglob("*") if with_git or ".git" not in path.relative_to(folder).parts)
    return {
        str(path.relative_to(folder)): (
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
            path.lstat().st_mode & 0o100,
        )
        for path in paths
        if path.is_symlink() or path.is_file()
    }
