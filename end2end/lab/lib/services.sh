# shellcheck shell=bash
# Starts, watches and stops services.
#
# Every service has its own PID, UTS and mount namespaces, so stopping the one
# process in its pid file also ends all that the service spawned.

# A pid file holds "PID START_TIME", so that a recycled pid is never signalled.
identity() {
  local -a stat
  read -ra stat 2>/dev/null <"/proc/$1/stat" && [[ ${stat[2]} != Z ]] && echo "${stat[0]} ${stat[21]}"
}

pid_of() {
  local pid started
  read -r pid started 2>/dev/null <"$RUN/$1.pid" && [[ $(identity "$pid") == "$pid $started" ]] && echo "$pid"
}

running() { pid_of "$1" >/dev/null; }
stopped() { ! running "$1"; }

# start SERVICE HOST USER COMMAND...: HOST "-" means this machine's own network.
start() {
  local service=$1 host=$2
  local -a enter=()
  running "$service" && return
  # Not `ip netns exec`, which remounts /sys and so hides the cgroups.
  [[ $host == - ]] || enter=(nsenter "--net=/run/netns/plab-$host")
  env -i --chdir=/ PATH="$SYSTEM_PATH" LANG=C.UTF-8 LAB_DIR="$LAB_DIR" \
    setsid --fork "${enter[@]}" unshare --uts --mount --pid --fork \
    bash "$SELF" __init "$@" </dev/null >>"$LOG/$service.log" 2>&1 9>&-
  await 10 running "$service" || die "$service did not start; see $LOG/$service.log"
}

# Process 1 of a service's namespaces: reaps orphans and relays SIGTERM.
service_init() {
  local service=$1 host=$2 user=$3 outer_pid child controller
  shift 3
  # /proc is still the machine's, so this is the pid as seen from outside.
  read -r outer_pid _ </proc/self/stat
  identity "$outer_pid" >"$RUN/$service.pid"
  mount -t proc proc /proc
  [[ $host == - ]] || hostname "$host"
  if [[ $service == slurmd-* ]] && have_cgroups; then
    mount -t tmpfs -o mode=755 cgroups "$RUN/cgroup"
    for controller in "${CONTROLLERS[@]}"; do
      mkdir -p "$(cgroup_dir "$controller")/$host" "$RUN/cgroup/$controller"
      mount --bind "$(cgroup_dir "$controller")/$host" "$RUN/cgroup/$controller"
    done
  fi
  setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups "$@" &
  child=$!
  trap 'kill -TERM "$child"' TERM
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
}

stop() {
  local pid
  if pid=$(pid_of "$1"); then
    kill -TERM "$pid" || true
    await 20 stopped "$1" || kill -KILL "$pid" || true
    await 5 stopped "$1" || die "$1 (pid $pid) will not stop"
  fi
  rm -f "$RUN/$1.pid"
}

# ready SERVICE COMMAND...: wait for the service to answer, or show its log.
ready() {
  local service=$1
  shift
  await 60 "$@" && running "$service" && return
  tail -n 20 "$LOG/$service.log" >&2
  die "$service is not answering; see $LOG/$service.log"
}

listening() { [[ -n $(ip netns exec "plab-$1" ss -Hltn "sport = :$2") ]]; }
