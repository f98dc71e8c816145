# shellcheck shell=bash
# Installs Debian's packages, and JupyterLab and the OpenID provider under LAB_DIR.

mapfile -t PACKAGES < <(entries packages.txt)
OIDC_FILES=("$SOURCE"/oidc/{package.json,package-lock.json,tsconfig.json,*.ts})

packages_installed() {
  local states
  states=$(dpkg-query -W -f '${db:Status-Status}\n' "${PACKAGES[@]}" 2>/dev/null) &&
    [[ $(sort -u <<<"$states") == installed ]]
}

# A part's .installed file holds a digest of the files it was made from. Their paths
# are left out, so a checkout in another place finds its work done.
digest() { cat "$@" | sha256sum; }

# current PART FILE...: whether $OPT/PART was made from these files.
current() { [[ $(cat "$OPT/$1/.installed" 2>/dev/null) == "$(digest "${@:2}")" ]]; }
jupyter_current() { current jupyter "$CONFIG/requirements.txt"; }
oidc_current() { current oidc "${OIDC_FILES[@]}"; }
installed() { packages_installed && jupyter_current && oidc_current; }

install_packages() {
  apt-get -o DPkg::Lock::Timeout=900 update -q
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qy \
    --no-install-recommends "${PACKAGES[@]}"
}

install_jupyter() {
  # Debian's Python, because the lab's users cannot read one in root's home.
  /usr/bin/python3 -m venv --clear "$OPT/jupyter"
  "$OPT/jupyter/bin/pip" install --quiet --requirement "$CONFIG/requirements.txt"
  digest "$CONFIG/requirements.txt" >"$OPT/jupyter/.installed"
}

install_oidc() {
  # The next `up` starts the new provider.
  stop oidc
  rm -rf "$OPT/oidc"
  install -D -m 644 -t "$OPT/oidc" "${OIDC_FILES[@]}"
  npm ci --prefix "$OPT/oidc" --include=dev --no-audit --no-fund --ignore-scripts
  npm run --prefix "$OPT/oidc" build
  digest "${OIDC_FILES[@]}" >"$OPT/oidc/.installed"
}

do_install() {
  command -v npm >/dev/null || die "Node.js and npm are needed"
  packages_installed || install_packages
  jupyter_current || install_jupyter
  oidc_current || install_oidc
}
