# shellcheck shell=bash
# What the lab changes outside LAB_DIR: cgroups, the network and the users.
#
# Every lab host has its own network namespace, joined to one bridge and with no
# default route.

have_cgroups() { [[ -e /sys/fs/cgroup/freezer/tasks && -e /sys/fs/cgroup/devices/tasks ]]; }

# The lab's cgroups sit below the caller's, and so within the caller's limits.
cgroup_dir() {
  echo "/sys/fs/cgroup/$1$(awk -F: -v c="$1" '$2 == c { sub(/\/$/, "", $3); print $3 }' /proc/self/cgroup)/$TAG"
}

remove_cgroups() {
  local controller dir
  for controller in "${CONTROLLERS[@]}"; do
    dir=$(cgroup_dir "$controller")
    [[ ! -d $dir ]] || await 5 find "$dir" -depth -type d -delete || echo "lab: $dir is still in use" >&2
  done
}

# set_hosts [LINE...]: replace the lab's lines. /etc/hosts may be a mount point,
# so it is rewritten in place, and only if it changes.
set_hosts() {
  local wanted
  wanted=$(sed "/# $TAG\$/d" /etc/hosts; (($# == 0)) || printf "%s # $TAG\n" "$@")
  [[ $wanted == "$(</etc/hosts)" ]] || echo "$wanted" >/etc/hosts
}

make_network() {
  local host ns clash
  # A hosts file has no wildcards. Session 0 is the one that `portico doctor` asks for.
  local -a lines=("$LAB_NET.1 portal ${PORTAL_NAMES[*]/\*/0}" "$(address sso) $SSO_NAME")
  if [[ ! -e /sys/class/net/$BRIDGE ]]; then
    clash=$({ ip -4 route show table all match "$LAB_NET.0/24"
      ip -4 route show table all root "$LAB_NET.0/24"; } | sed '/^default/d')
    [[ -z $clash ]] || die "$LAB_NET.0/24 overlaps a route ($clash); set LAB_NET"
    # A fixed MAC address, or the bridge's would change as ports join.
    ip link add "$BRIDGE" address 02:70:6c:61:62:01 type bridge
    ip addr add "$LAB_NET.1/24" dev "$BRIDGE"
    ip link set "$BRIDGE" up
  fi
  [[ -n $(ip -4 route show "$LAB_NET.0/24" dev "$BRIDGE") ]] || die "the lab is up on another LAB_NET"
  for host in "${HOSTS[@]}"; do
    ns=plab-$host
    lines+=("$(address "$host") $host")
    [[ ! -e /sys/class/net/$ns ]] || continue
    ip netns delete "$ns" 2>/dev/null || true
    ip netns add "$ns"
    ip link add "$ns" type veth peer name eth0 netns "$ns"
    ip -n "$ns" addr add "$(address "$host")/24" dev eth0
    ip -n "$ns" link set lo up
    ip -n "$ns" link set eth0 up
    ip link set "$ns" master "$BRIDGE" up
  done
  set_hosts "${lines[@]}"
}

remove_network() {
  local host
  set_hosts
  for host in "${HOSTS[@]}"; do
    [[ ! -e /sys/class/net/plab-$host ]] || ip link delete "plab-$host"
    [[ ! -e /run/netns/plab-$host ]] || ip netns delete "plab-$host"
  done
  [[ ! -e /sys/class/net/$BRIDGE ]] || ip link delete "$BRIDGE"
}

is_our_link() { [[ $(readlink "$1") == "$ETC/${1##*/}" ]]; }

# Refuse to take over a real installation, a real user or another lab.
check_machine() {
  local link user entry
  for link in "${SYSTEM_LINKS[@]}"; do
    [[ ! -e $link ]] || is_our_link "$link" || die "$link exists and is not this lab's"
  done
  for user in "${USERS[@]}" "$FRONT_USER"; do
    entry=$(getent passwd "$user") || continue
    [[ $entry == *":$TAG:"* ]] || die "user $user exists and is not the lab's"
  done
}

make_users() {
  local user home
  id "$FRONT_USER" &>/dev/null || useradd --system -U -c "$TAG" -d /nonexistent -s /usr/sbin/nologin "$FRONT_USER"
  for user in "${USERS[@]}"; do
    home=$LAB_DIR/home/$user
    # "*" is no password at all; the default "!" would also lock out SSH keys.
    id "$user" &>/dev/null || useradd -M -U -c "$TAG" -p '*' -d "$home" -s "${LOGIN_SHELL[$user]}" "$user"
    [[ $(getent passwd "$user") == *":$home:"* ]] || usermod -d "$home" "$user"
    [[ ! -e $home/.ssh/authorized_keys ]] || continue
    install -d -m 700 "$home" "$home/.ssh"
    [[ ! -d $CONFIG/home/$user ]] || render_tree "home/$user" "$home"
    make_key "$home/.ssh/id_ed25519"
    ln -sf "$ETC/ssh/config" "$home/.ssh/config"
    install -m 600 "$home/.ssh/id_ed25519.pub" "$home/.ssh/authorized_keys"
    chown -hR "$user:" "$home"
  done
}

# make_crowd NAME...: plain accounts with empty homes.
make_crowd() {
  local user entry
  for user; do
    if entry=$(getent passwd "$user"); then
      [[ $entry == *":$TAG:"* ]] || die "user $user exists and is not the lab's"
    else
      useradd -M -N -c "$TAG" -p '*' -K SUB_UID_COUNT=0 -K SUB_GID_COUNT=0 -d "$LAB_DIR/home/$user" -s /bin/bash "$user"
    fi
    [[ -d $LAB_DIR/home/$user ]] || install -d -m 700 -o "$user" "$LAB_DIR/home/$user"
  done
}
