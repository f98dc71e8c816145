# shellcheck shell=bash
# Talks to the running Slurm: node states, jobs and the accounting database.

node_ready() { [[ $(sinfo -h -n "$1" -p scavenger -o %t) =~ ^(idle|mix|alloc|comp|drain|drng)$ ]]; }
queue_drained() { [[ -z $(squeue -ah -t running,completing,suspended) ]]; }

cancel_jobs() {
  squeue -aho %A | xargs -r timeout 60 scancel || true
  await 20 queue_drained || true
}

# enrol NAME...: adds to the account "base" those that Slurm does not know yet.
enrol() {
  local new
  new=$(comm -23 <(printf '%s\n' "$@" | sort) <(sacctmgr -nP show user format=user | sort) | paste -sd,)
  [[ -z $new ]] || sacctmgr --immediate add user "$new" Account=base DefaultAccount=base >/dev/null
}

# seed FILE: pass each line of config/accounting/FILE to sacctmgr. To sacctmgr it is
# an error to add what already exists, as after an `up` that was interrupted.
seed() {
  local line output
  local -a lines
  mapfile -t lines < <(entries "accounting/$1")
  for line in "${lines[@]}"; do
    # xargs splits the line into words and honours quotes.
    output=$(xargs sacctmgr --immediate <<<"$line" 2>&1) ||
      [[ $output =~ Nothing\ (new\ )?added|[Aa]lready\ exist ]] || die "sacctmgr $line: $output"
  done
}
