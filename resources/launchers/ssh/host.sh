# What Pacecar does on a host. Each call pipes these functions into bash, so nothing is installed.
#
#   FOLDER/HOSTNAME/owner                                  the attempt that holds the host
#                  /environments/ID/{venv,git}
#                  /attempts/INSTALLATION/ATTEMPT/files/CHANNEL
#                                                /steps/TRIAL.STEP/{script,log,output,exit,...}
#
# A step lives exactly while its `alive` file is locked, which neither a reboot nor a reused
# process id can fake.
set -eu
shopt -s nullglob

enter() { # FOLDER INSTALLATION/ATTEMPT
  case $1 in /*) root=$1 ;; *) root=$HOME/${1#"~/"} ;; esac
  root=$root/$HOSTNAME # Hosts may share a home.
  me=$2
  mine=$root/attempts/$me
}

fail() { echo "$*" >&2; exit 1; }
is_alive() { [ -e "$1/alive" ] && ! flock -n -s "$1/alive" true; }
# What a script left read-only, or made as root, must not fail the trials after it.
remove() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1" || :; rm -rf "$1"; } 2>/dev/null || :; }
owner() { cat "$root/owner" 2>/dev/null || :; }
guard() { mkdir -p "$root"; exec 8>"$root/guard"; flock -w 30 8; }

check_tools() {
  for tool in flock setsid timeout tar gzip tail "$@"; do
    command -v "$tool" >/dev/null || fail "$tool is missing. Install it there."
  done
  mkdir -p "$root" && [ -w "$root" ] || fail "$root is not writable. Change the target's folder."
}

# Prints who is in the way, or nothing once the host is ours.
claim() { # LAPSE_S
  check_tools
  guard
  local other step
  other=$(owner)
  if [ -n "$other" ] && [ "$other" != "$me" ]; then
    if [ $(($(date +%s) - $(date -r "$root/owner" +%s))) -lt "$1" ]; then echo "$other"; return; fi
    for step in "$root/attempts/$other"/steps/*; do
      if is_alive "$step"; then echo "$other"; return; fi
    done
  fi
  mkdir -p "$mine"
  chmod 700 "$mine"
  echo "$me" >"$root/owner"
}

renew() { if [ "$(owner)" = "$me" ]; then touch -c "$root/owner" "$mine"; fi; }

vacate() {
  [ -d "$root" ] || return 0
  local step
  for step in "$mine"/steps/*; do stop "${step##*/}"; done
  guard
  if [ "$(owner)" = "$me" ]; then rm "$root/owner"; fi
  exec 8>&-
  remove "$mine"
}

attempts() { # INSTALLATION
  for found in "$root/attempts/$1"/*; do echo "$(date -r "$found" +%s) ${found##*/}"; done
}

# Names those of the given paths that exist.
existing() { for path; do if [ -e "$mine/$path" ]; then echo "$path"; fi; done; }

receive() { # PATH, and an archive on standard input
  if [ -e "$mine/$1" ]; then cat >/dev/null; return; fi
  local partial=$mine/$1.$$
  mkdir -p "$partial"
  tar -xzf - --no-same-owner -C "$partial"
  mv -T "$partial" "$mine/$1"
}

# Runs in a session of its own. LAUNCH holds the variables, so it only ever travels by pipe.
supervise() { # ROOT STEP FILES LIMIT_S LAUNCH
  date +%s.%N >"$2/started"
  printf '%s\n' "$5" | timeout -k 3 "$4" bash -s -- "$1" "$2" "$3" >>"$2/log" 2>&1 9>&- &
  local group=$! code=0
  echo "$group" >"$2/group"
  wait "$group" || code=$?
  echo "$code $(date +%s.%N)" >"$2/exit.partial"
  if [ "$code.${2##*.}" = 0.setup ]; then touch "$3.prepared"; fi
  kill -KILL -- "-$group"
  mv "$2/exit.partial" "$2/exit"
  pkill -KILL -s $$ # Whatever left the group, and this shell.
}

# Each reading is taken once, or a run that adopts the step would find it among the other processes.
note_machine() { # STEP before|after SCRIPT
  [ "$(owner)" = "$me" ] || return 0
  local reading=$mine/steps/$1/machine.$2
  mkdir -p "${reading%/*}"
  if [ ! -e "$reading" ]; then
    sh -c "$3" </dev/null >"$reading.$$"
    mv "$reading.$$" "$reading"
  fi
  cat "$reading"
}

# Asking twice starts it once.
start() { # STEP FILES LIMIT_S SCRIPT LAUNCH
  [ "$(owner)" = "$me" ] || fail "another run has taken the host, or a sweep has cleared it."
  local step=$mine/steps/$1 other
  for other in "$mine"/steps/*; do [ "$other" = "$step" ] || discard "${other##*/}"; done
  mkdir -p "$step/output"
  exec 7>"$step/starting"
  flock -w 30 7
  if [ ! -e "$step/alive" ]; then
    printf '%s\n' "$4" >"$step/script"
    : >"$step/log"
    exec 9>"$step/alive"
    flock 9
    {
      declare -f supervise
      printf 'supervise %q %q %q %q %q\n' "$root" "$step" "$mine/$2" "$3" "$5"
    } 7>&- 9>&- | setsid bash -s >/dev/null 2>&1 7>&- &
    exec 9>&-
    while [ ! -s "$step/group" ] && is_alive "$step"; do sleep 0.01; done
  fi
  status "$1"
}

# Prints `running NOW STARTED`, `exited NOW STARTED CODE ENDED` or `vanished`.
status() { # STEP
  local step=$mine/steps/$1
  if is_alive "$step"; then
    echo "running $(date +%s.%N) $(cat "$step/started")"
  elif [ -s "$step/exit" ]; then
    echo "exited $(date +%s.%N) $(cat "$step/started") $(cat "$step/exit")"
  else
    echo vanished
  fi
}

# Streams the log until the step has ended.
follow() { # STEP BYTES_TO_SKIP
  local step=$mine/steps/$1
  [ -e "$step/log" ] || return 0
  flock -s "$step/alive" true >/dev/null 2>&1 &
  tail -c "+$(($2 + 1))" -s 0.1 --pid=$! -f "$step/log" || :
}

stop() { # STEP
  local step=$mine/steps/$1 group
  group=$(cat "$step/group" 2>/dev/null) || return 0
  if is_alive "$step"; then
    kill -TERM "$group" 2>/dev/null || : # `timeout` passes it on, and kills 3 s later.
    flock -w 30 -s "$step/alive" true || fail "process $group does not die. Reboot the host."
  elif grep -qzxF -- "$step" "/proc/$group/cmdline" 2>/dev/null; then
    kill -KILL -- "-$group" 2>/dev/null || : # It has outlived its supervisor.
  fi
}

discard() { stop "$1"; remove "${mine:?}/steps/$1"; }

send_output() { # STEP
  # 1 means that a file changed while it was read.
  tar -cf - --hard-dereference -C "$mine/steps/$1/output" . || [ $? = 1 ]
}
