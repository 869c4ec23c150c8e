# Installs the external programs that the tests use, and adds them to PATH. Other scripts source it.
# It needs Debian or a derivative, micromamba, Python 3.11 and Node 20.

# The programs are kept outside the checkout, so that a second run can reuse them.
export FUSEBOX_TOOLS=${FUSEBOX_TOOLS:-/var/tmp/fusebox-ci}
mkdir -p "$FUSEBOX_TOOLS"

from_conda() {
  local prefix=$FUSEBOX_TOOLS/$1
  shift
  if [[ $(cat "$prefix/installed" 2>/dev/null) != "$*" ]]; then
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@"
    echo "$*" >"$prefix/installed"
  fi
}
from_conda guest-rust rust=1.96.0 rust-std-{wasm32-unknown-unknown,aarch64-apple-darwin}=1.96.0
from_conda peers cosign=3 oras=1 opa=1
# pi needs Node 22.
from_conda node22 nodejs=22
from_conda go go-nocgo=1
# Debian 12's git is too old for reftable.
from_conda git git=2 git-lfs=3

debian=(apache2-utils chromium docker-registry jq openssl pgbouncer postgresql strace time)
if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "${debian[@]}" 2>&1 | sort -u) != installed ]]; then
  as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${debian[@]}" >/dev/null
fi
postgres=(/usr/lib/postgresql/*/bin)

[[ -x $FUSEBOX_TOOLS/python/bin/pip ]] || python3 -m venv "$FUSEBOX_TOOLS/python"
"$FUSEBOX_TOOLS/python/bin/pip" install -q --disable-pip-version-check -r .ci/requirements.txt

# The tests install these into a project's own environment.
[[ -d $FUSEBOX_TOOLS/wheels ]] ||
  "$FUSEBOX_TOOLS/python/bin/pip" download -q --disable-pip-version-check -d "$FUSEBOX_TOOLS/wheels" \
    pytest==9.2.0 setuptools==84.2.1 wheel

from_npm() {
  if ! cmp -s "tests/$1/package.json" "$FUSEBOX_TOOLS/$1/installed.json"; then
    install -D "tests/$1/package.json" "$FUSEBOX_TOOLS/$1/package.json"
    npm install --prefix "$FUSEBOX_TOOLS/$1" --no-audit --no-fund --loglevel error
    cp "tests/$1/package.json" "$FUSEBOX_TOOLS/$1/installed.json"
  fi
}
from_npm web
from_npm runners

# The OpenTelemetry collector is a program inside its Python package.
collector=("$FUSEBOX_TOOLS"/python/lib/*/site-packages/rotel)

export PATH=$FUSEBOX_TOOLS/python/bin:$FUSEBOX_TOOLS/peers/bin:$FUSEBOX_TOOLS/web/node_modules/.bin:${postgres[-1]}:$PATH:${collector[-1]}:/usr/sbin
# Only guests are built with this compiler, so it stays off PATH.
export GUEST_TOOLS=$FUSEBOX_TOOLS/guest-rust/bin
export CARGO_HOME=${CARGO_HOME:-$HOME/.cargo}
