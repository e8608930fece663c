# Sourced by the other scripts. For a new environment, PYTHON chooses the interpreter and PIN adds a requirement.
set -euo pipefail
unset PYTHONDONTWRITEBYTECODE  # installs skip compiling, so the first import must keep its bytecode
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# use_environment NAME [EXTRAS]: activate .venv-NAME, installing this checkout when pyproject.toml has changed.
use_environment() {
    local folder="$PWD/.venv-$1" target=".${2:+[$2]}" python="${PYTHON:-python3}"
    local wanted="$PWD $target $(cksum <pyproject.toml)"
    if [[ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]]; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
            echo "Python 3.10 or newer is needed: set PYTHON to its path." >&2
            exit 2
        fi
        echo "Installing $target into .venv-$1" >&2
        "$python" -m venv "$folder"
        "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
            --editable "$target" ${PIN:+"$PIN"} >&2
        echo "$wanted" >"$folder/installed"
    fi
    export VIRTUAL_ENV="$folder" PATH="$folder/bin:$PATH"
}

# install_program NAME: unless PATH has it, install it from conda-forge into .venv-NAME/bin.
install_program() {
    if command -v "$1" >/dev/null || [[ -x ".venv-$1/bin/$1" ]]; then return; fi
    if ! command -v micromamba >/dev/null; then
        echo "$1 is needed: put it on PATH, or micromamba to install it." >&2
        return 2
    fi
    echo "Installing $1 into .venv-$1" >&2
    micromamba create --quiet --yes --prefix "$PWD/.venv-$1" --override-channels --channel conda-forge "$1" >&2
}
