# shellcheck shell=bash
# Helpers that the other files share.

die() { echo "lab: $*" >&2; exit 1; }
address() { echo "$LAB_NET.${OCTET[$1]}"; }

# await SECONDS COMMAND...: poll until the command succeeds.
await() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

# entries FILE: the lines of config/FILE, without comments and blank lines.
entries() { sed -E '/^[[:space:]]*(#|$)/d' "$CONFIG/$1"; }

# render FILE TARGET [INSTALL_OPTION...]: copy config/FILE to TARGET, replacing each
# @NAME@ with the shell variable NAME. TARGET is renamed into place, because
# something may be reading it.
render() {
  local file=$1 target=$2 rest output='' name
  shift 2
  rest=$(<"$CONFIG/$file")
  while [[ $rest =~ @([A-Z_]+)@ ]]; do
    name=${BASH_REMATCH[1]}
    [[ -v $name ]] || die "config/$file: nothing is known as @$name@"
    output+=${rest%%"@$name@"*}${!name}
    rest=${rest#*"@$name@"}
  done
  install -D -m 644 "$@" /dev/stdin "$target.new" <<<"$output$rest"
  mv "$target.new" "$target"
}

# render_tree DIRECTORY TARGET: render every file below config/DIRECTORY.
render_tree() {
  local path
  while read -r path; do
    render "$1/$path" "$2/$path"
  done < <(find "$CONFIG/$1" -type f -printf '%P\n')
}
