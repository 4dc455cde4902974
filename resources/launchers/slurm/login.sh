# What Pacecar does on the login node. Each call pipes these functions into bash.
#
#   FOLDER/environments/ID/{venv,git}       builds without a `setup`, which all cases share
#         /images/DIGEST.{sif,sqsh}
#         /attempts/INSTALLATION/ATTEMPT/{seen,files/CHANNEL,environments/ID}
#                                       /JOB/{hosts,ended,queue/STEP}
#                                           /steps/STEP/{exits/RANK,ranks/RANK/{log,output},...}
#
# A folder is listed to see what is new in it, as NFS would cache the absence of a named file.
set -eu
shopt -s nullglob

enter() { # FOLDER INSTALLATION ATTEMPT
  root=$1 mine=$1/attempts/$2/$3 prefix=pacecar.$2. name=pacecar.$2.$3
  # Some sites put Slurm on the PATH only in a login shell.
  command -v sbatch >/dev/null || read_profile
  # These would come from a job that Pacecar itself runs in, or change what the commands mean.
  local variable
  for variable in ${!SLURM_@} ${!SQUEUE_@} ${!SCANCEL_@} SBATCH_WAIT SBATCH_ARRAY_INX; do
    case $variable in SLURM_CONF* | SLURM_JWT | SLURM_ACCOUNT) ;; *) unset "$variable" ;; esac
  done
}

read_profile() {
  local before=$PATH
  set +eu; . /etc/profile >/dev/null 2>&1 </dev/null; set -eu
  PATH=$before:$PATH
}

fail() { echo "$*" >&2; exit 1; }
remove() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1" || :; rm -rf "$1"; } 2>/dev/null || :; }
has() { local path; for path in "$1"/*; do [ "${path##*/}" != "$2" ] || return 0; done; return 1; }
keep_alive() { [ ! -d "$mine" ] || date +%s.%N >"$mine/seen"; }
list_jobs() { squeue --noheader --all -O 'JobID:|,State:|,PreemptTime:|,TimeLeft:|,Reason:|' "$@"; }

check_tools() {
  for tool in sbatch srun squeue scancel scontrol flock timeout tar gzip "$@"; do
    command -v "$tool" >/dev/null || fail "$tool is not on the PATH. Install it, or set \`login\`."
  done
  mkdir -p "$root" 2>/dev/null && [ -w "$root" ] || fail "$root is not writable. Change \`folder\`."
}

has_apptainer() { check_tools apptainer; }
has_pyxis() {
  [[ $(srun --help) = *--container-image* ]] || fail "srun has no pyxis. Set \`containers: apptainer\`."
}

own_jobs() { check_tools; list_jobs --user="$UID" --name="$name"; }

# Prints nothing for a job that Slurm has forgotten.
job() { # JOB
  local said
  said=$(list_jobs --states=all --jobs="$1" 2>&1) || case $said in
    *"Invalid job id"*) said= ;;
    *) fail "$said" ;;
  esac
  echo "$said"
}

submit() { # SCRIPT WITHHELD_VARIABLES FLAG...
  command -v module >/dev/null || read_profile
  unset -v $2
  mkdir -p "$mine"
  chmod 700 "$mine"
  keep_alive
  # If it were run again, it would come back under the same id, on other nodes.
  printf '#!/bin/bash\nmine=%q\n%s\n' "$mine" "$1" |
    sbatch "${@:3}" --parsable --no-requeue --export=ALL --job-name="$name" --chdir=/ --output=/dev/null
}

try_out() { sbatch --test-only "$@" --wrap=true </dev/null; }

# Prints the allocation's nodes once it is ready, which it waits a second for.
hosts() { # JOB
  keep_alive
  for _ in {1..10}; do
    if has "$mine" "$1" && has "$mine/$1" hosts; then cat "$mine/$1/hosts"; return; fi
    sleep 0.1
  done
}

receive() { # PATH, and an archive on standard input
  local partial=$mine/$1.$$
  mkdir -p "$partial"
  tar -xzf - --no-same-owner -C "$partial"
  mv -T "$partial" "$mine/$1"
}

# Prints `done` if an earlier run of this attempt got past the step, `no files` if it needs those,
# and otherwise nothing. Asking twice queues it once.
start() { # JOB STEP FILES LATER_STEPS NAME TEXT...
  local job=$mine/$1 step=$mine/$1/steps/$2 later
  keep_alive
  for later in $4; do
    if [ -e "$job/$later" ]; then echo done; return; fi
  done
  [ -d "$mine/$3" ] || { echo no files; return; }
  [ ! -e "$step/queued" ] || return 0
  mkdir -p "$step/exits" "$step/signalled"
  local queued=$job/queue/$2
  shift 4
  while [ $# -gt 0 ]; do printf '%s\n' "$2" >"$step/$1"; shift 2; done
  : >"$queued"
  : >"$step/queued"
}

# Waits up to a second for news. Prints `NOW STARTED SRUN_EXIT ALLOCATION_ENDED`, with a dash for what
# has not happened, then a line with each rank's exit, and then more of the first rank's log.
watch() { # JOB STEP EXITS_KNOWN LOG_BYTES_KNOWN
  local job=$mine/$1 step=$mine/$1/steps/$2 exits started=- srun=- ended=-
  keep_alive
  for _ in {1..20}; do
    if has "$step" srun.exit; then srun=$(<"$step/srun.exit"); fi
    if has "$job" ended || [ ! -d "$step" ]; then ended=yes; fi
    exits=("$step"/exits/*)
    if [ ${#exits[@]} -gt "$3" ] || [ "$srun$ended" != -- ]; then break; fi
    sleep 0.05
  done
  if has "$step" started; then started=$(<"$step/started"); fi
  echo "$(date +%s.%N) $started $srun $ended"
  if [ ${#exits[@]} -gt 0 ]; then cat "${exits[@]}" | tr '\n' ' '; fi
  echo
  tail -c "+$(($4 + 1))" "$step/ranks/0/log" 2>/dev/null | head -c 16777216 || :
}

# Signals the ranks, and prints how many have answered: a rank on a node that has died never does.
stop() { # JOB STEP RANKS
  local step=$mine/$1/steps/$2 answered=() exits
  [ -d "$step" ] || { echo 0; return; }
  rm -f "$mine/$1/queue/$2"
  : >"$step/stop"
  exits=("$step"/exits/*)
  if [ ${#exits[@]} -lt "$3" ] && has "$step" began && ! has "$step" srun.exit; then
    timeout 10 scancel --quiet --signal=TERM "$1" 2>/dev/null || :
    for _ in {1..150}; do
      exits=("$step"/exits/*)
      if [ ${#exits[@]} -ge "$3" ] || has "$step" srun.exit || has "$mine/$1" ended; then break; fi
      sleep 0.1
    done
  fi
  answered=("$step"/exits/* "$step"/signalled/*)
  printf '%s\n' "${answered[@]##*/}" | sort -u | grep -c . || :
}

srun_log() { tail -n 5 "$mine/$1/steps/$2/srun.log" 2>/dev/null || :; } # JOB STEP

send_ranks() { # JOB STEP MOST_KIB
  cd "$mine/$1/steps/$2"
  local size path
  for path in ranks/*/output; do
    read -r size path < <(du -sk --apparent-size "$path")
    [ "$size" -le "$3" ] || fail "too large: ${path//[^0-9]/}"
  done
  mkdir -p ranks
  # 1 means that a file changed while it was read.
  tar -cf - --hard-dereference -C ranks . || [ $? = 1 ]
}

discard() { # JOB STEP RANKS
  stop "$@" >/dev/null
  remove "${mine:?}/$1/steps/$2"
}

cancel() { scancel --quiet "$@"; } # JOB...

release() {
  scancel --quiet --user="$UID" --name="$name"
  remove "$mine"
}

# Prints `ATTEMPT SEEN` for each attempt that has a folder, and `ATTEMPT -` for each that has a job.
attempts() {
  local found names
  for found in "${mine%/*}"/*; do
    echo "${found##*/} $(date -r "$found/seen" +%s 2>/dev/null || date -r "$found" +%s)"
  done
  names=$(squeue --noheader --all --user="$UID" --states=PD,R,S,CF --format=%j)
  for found in $(grep -x -- "${prefix//./[.]}[A-Za-z0-9_-]*" <<<"$names"); do echo "${found#"$prefix"} -"; done
}
