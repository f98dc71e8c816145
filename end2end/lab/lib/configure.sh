# shellcheck shell=bash
# Fills LAB_DIR from the files in config/.

make_directories() {
  install -d "$ETC" "$LOG" "$RUN/cgroup" "$VAR" "$LAB_DIR/home" "$ETC/ssh" /run/sshd
  install -d -o munge -g munge "$RUN/munge"
  install -d -o munge -g munge -m 700 "$VAR/munge"
  install -d -o mysql -g mysql "$RUN/mariadb" "$VAR/mariadb"
  install -d -o slurm -g slurm "$RUN/slurm" "$VAR/slurmctld"
  install -d "${NODES[@]/#/$VAR/slurmd-}"
  runuser -u nobody -- test -x "$LAB_DIR" || die "$LAB_DIR must be reachable by every user"
}

make_key() { [[ -e $1 ]] || ssh-keygen -q -t ed25519 -N '' -C "$TAG" -f "$1"; }

configure_slurm() {
  local index file PROCTRACK_TYPE=proctrack/linuxproc TASK_PLUGIN=task/none
  # shellcheck disable=SC2034 # read by render
  if have_cgroups; then PROCTRACK_TYPE=proctrack/cgroup TASK_PLUGIN=task/cgroup; fi

  [[ -e $VAR/munge/key ]] || runuser -u munge -- /usr/sbin/mungekey --create --keyfile="$VAR/munge/key"

  # The GPUs are device files with no driver behind them (major 60 is for local use).
  install -d "$VAR/dev"
  for index in 0 1 2 3; do
    [[ -e $VAR/dev/nvidia$index ]] || mknod -m 666 "$VAR/dev/nvidia$index" c 60 "$index"
  done

  [[ -e $ETC/slurm.local.conf ]] || render slurm/slurm.local.conf "$ETC/slurm.local.conf"
  for file in gres.conf cgroup.conf slurm.conf; do render "slurm/$file" "$ETC/$file"; done
  render slurm/slurmdbd.conf "$ETC/slurmdbd.conf" -o slurm -g slurm -m 600
}

configure_database() {
  render_tree mariadb "$ETC"
  [[ -d $VAR/mariadb/mysql ]] ||
    mariadb-install-db --no-defaults --user=mysql --datadir="$VAR/mariadb" --skip-test-db >>"$LOG/mariadb.log" 2>&1
}

configure_modules() {
  local modulefile CUDA_VERSION
  render_tree modules "$OPT/modules"
  render_tree profile "$ETC"
  for modulefile in "$CONFIG"/modules/Core/CUDA/*.lua; do
    CUDA_VERSION=$(basename "$modulefile" .lua)
    render nvcc "$OPT/cuda-$CUDA_VERSION/bin/nvcc" -m 755
  done
  # As on many sites, the default is not the newest.
  ln -sf 12.4.lua "$OPT/modules/Core/CUDA/default"
}

configure_ssh() {
  local host
  for host in login bastion; do
    make_key "$ETC/ssh/$host.key"
    echo "$host $(<"$ETC/ssh/$host.key.pub")"
  done >"$ETC/ssh/known_hosts"
  LOGIN_ADDRESS=$(address login) BASTION_ADDRESS=$(address bastion) render_tree ssh "$ETC/ssh"
}
