# Sourced by the scripts that install a program which pip does not have.

has() {
    command -v "$1" >/dev/null
}

# from_conda_forge MANAGER FOLDER PACKAGE
from_conda_forge() {
    echo "Installing $3 from conda-forge into .tools/$2, with $1."
    rm -rf ".tools/$2"
    "$1" create --quiet --yes --prefix "$PWD/.tools/$2" --override-channels --channel conda-forge "$3"
}

from_homebrew() {
    echo "Installing $1 with: brew install $1"
    brew install "$1"
}

from_apt() {
    if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
    echo "Installing $1 with: ${sudo:+sudo }apt-get install $1"
    # One unreachable source fails the update, and the install may work all the same.
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1"
}

# first_that_works MANAGER...: calls the script's own `install_with MANAGER` until its `is_installed` is true.
first_that_works() {
    for manager in "$@"; do
        has "$manager" || continue
        install_with "$manager" && is_installed && return 0
        echo "That did not work with $manager."
    done
    return 1
}
