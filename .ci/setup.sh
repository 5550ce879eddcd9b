# Sourced by each check, which then stands in the repository's root, with $scratch and uv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export TRUSTKIT_DATA=${TRUSTKIT_DATA:-$(realpath -m ../shared/data)}
unset PYTHONDONTWRITEBYTECODE  # or each kernel and worker would compile trustkit anew
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# uv takes seconds where pip takes minutes, and later environments link to the first's files.
if ! command -v uv > /dev/null; then
    python3 -m venv "$scratch/uv"
    "$scratch/uv/bin/pip" install --quiet uv
    export PATH=$PATH:$scratch/uv/bin
fi

install_chromium() {
    command -v chromium && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium
}

# Install a Python and any other programs from conda-forge, and enter an empty environment of it.
enter_environment() {
    if ! command -v micromamba > /dev/null; then
        echo "$0 needs micromamba on the PATH, to install its Python." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$scratch/conda" \
        --override-channels --channel conda-forge "$@"
    uv venv --quiet --python "$scratch/conda/bin/python" "$scratch/venv"
    export VIRTUAL_ENV=$scratch/venv PATH=$scratch/venv/bin:$scratch/conda/bin:$PATH
    export OMP_NUM_THREADS=1
}

# Say what is being tested, fetch the README's data, and use the installed copy.
check_installed() {
    local checkout=$PWD
    python --version
    uv pip freeze --quiet | grep -E '^(bokeh|jupyterhub|lightgbm|numpy|pandas|scikit-learn|scipy)='
    python -I -c "import trustkit; trustkit.datasets.housing()"
    (cd "$scratch" && python -I "$checkout/.ci/use_installed.py")
}
