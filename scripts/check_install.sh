#!/usr/bin/env bash
# Installs the committed tree as a user would, and runs the demo and a training in each install.
# Usage: scripts/check_install.sh [PYTHON_3_13 [PYTHON_3_14]]
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
uv build --quiet --wheel -o "$work" "$root"
cd "$work"

check() {
    local python=$1 installer=$2 source=$3 place
    place="$(mktemp -d "$work/install.XXXX")"
    uv venv --quiet --seed --python "$python" "$place"
    if [ "$installer" = uv ]; then
        uv pip install --quiet --python "$place" "$source"
    else
        "$place/bin/pip" install --quiet "$source"
    fi
    export MEDSYS_CACHE="$place/cache"
    SECONDS=0
    "$place/bin/medsys" demo --quiet -o "$place/demo" >/dev/null
    echo "$("$place/bin/python" -V), $installer, ${source##*/}: the first demo took $SECONDS s"
    "$place/bin/medsys" train --quiet "$place/demo/clips" -o "$place/default.medsys"
}

check "${1:-3.13}" pip "$work"/*.whl
check "${2:-3.14}" uv "git+file://$root"
