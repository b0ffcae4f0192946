# shellcheck shell=bash
# Sourced by every check: moves to the repository's root, and gives it $scratch and the helpers below.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$PWD
cache=${XDG_CACHE_HOME:-$HOME/.cache}/holdfast-ci
target=${CARGO_TARGET_DIR:-$root/target}
holdfast=$target/debug/holdfast
scratch=$(mktemp -d)
cleanups=()
mkdir -p "$cache"

# No AWS tool may find a real account, ask the metadata service, or report home.
unset "${!AWS_@}"
export AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_EC2_METADATA_DISABLED=true
export SAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=$scratch
echo "{\"lastVersionCheck\": $(date +%s)}" >"$scratch/metadata.json"

fail() {
    echo "error: $*" >&2
    exit 1
}

# on_exit COMMAND...: runs it when the check ends, latest first.
on_exit() {
    cleanups=("${*@Q}" "${cleanups[@]}")
}

clean_up() {
    local status=$? cleanup
    if ((status)); then tail -vn 30 "$scratch"/*.log >&2 2>/dev/null || true; fi
    for cleanup in "${cleanups[@]}"; do eval "$cleanup" &>/dev/null || true; done
    rm -rf "$scratch"
}
trap clean_up EXIT

# use_tools NAME: puts the Python packages of .ci/tools/NAME.txt on PATH, in an environment of their own.
use_tools() {
    local wanted=$root/.ci/tools/$1.txt venv=$cache/${1##*/}
    (
        flock 9
        cmp -s "$wanted" "$venv/installed.txt" && exit
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --no-compile --requirement "$wanted"
        cp "$wanted" "$venv/installed.txt"
    ) 9>"$venv.lock"
    PATH=$venv/bin:$PATH
}

# use_conda PACKAGE=VERSION...: puts those packages of conda-forge on PATH, in an environment of their own.
use_conda() {
    local tools
    tools=$cache/$(IFS=+ && echo "${*/=/-}")
    if [[ ! -e $tools/installed ]]; then
        command -v micromamba >/dev/null || fail "please install micromamba"
        rm -rf "$tools"
        micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "$@"
        touch "$tools/installed"
    fi
    export CONDA_PREFIX=$tools PATH=$tools/bin:$PATH
}

# use_programs: installs those programs of .ci/programs.txt that are missing.
use_programs() {
    (
        flock 9
        missing=()
        while read -r program; do
            command -v "$program" >/dev/null || missing+=("$program")
        done < <(grep -v '^#' "$root/.ci/programs.txt")
        ((${#missing[@]})) || exit 0
        ((EUID == 0)) || fail "please install: ${missing[*]}"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    ) 9>"$cache/programs.lock"
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# spawn NAME COMMAND...: runs it until the check ends, and shows $scratch/NAME.log if the check fails.
spawn() {
    setsid "${@:2}" &>"$scratch/$1.log" &
    on_exit wait $!
    on_exit kill -- -$!
}

# eventually COMMAND...: repeats it until it succeeds, for up to $patience seconds.
eventually() {
    local deadline=$((SECONDS + ${patience:-90}))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || fail "still failing: $*"
        sleep 0.2
    done
}

# start_dev OPTION...: runs `holdfast dev` on free ports, and sets $api_url and $table_url.
start_dev() {
    api_url=http://127.0.0.1:$(free_port)
    table_url=http://127.0.0.1:$(free_port)
    spawn dev "$holdfast" dev --port "${api_url##*:}" --table-port "${table_url##*:}" "$@"
    eventually curl --fail "$api_url/health"
}
