# What `srun` starts on each node. It records how its own script ended, as the exit code of `srun`
# can't tell a crash from a preemption. `limit_s`, `root`, `files` and `inside` are set before it.
step=$1 rank=$SLURM_PROCID
own=$step/ranks/$rank
clock() { date +%s.%N; }
note_machine() { if [ -e "$step/note_machine" ]; then sh "$step/note_machine"; fi; }

# Slurm signals every process of the step. Pacecar leaves `stop` first, so any other signal is known.
cause=none
signalled() { # CAUSE
  [ $cause != none ] || { ls "$step" >/dev/null; [ -e "$step/stop" ] && cause=stop || cause=$1; }
  : >"$step/signalled/$rank"
  [ -n "${child:-}" ] || exit 143
  kill -TERM $child 2>/dev/null
}
trap 'signalled outside' TERM HUP INT QUIT USR1 USR2
trap 'signalled suspended' TSTP # Slurm sends it before it stops a job, which spoils any timing.

mkdir -p "$own/output" && ln -sf ../../script "$own/script" && exec >>"$own/log" 2>&1 || exit
[ ! -e "$step/stop" ] || exit 143
note_machine
started=$(clock)
if [ "$rank" = 0 ]; then echo "$started" >"$step/.started" && mv "$step/.started" "$step/started"; fi
timeout -k 3 "$limit_s" "${inside[@]}" bash "$step/launch" "$root" "$own" "$files" "$rank" &
child=$!
# A signal ends `wait` early, while the script may still be running.
until wait $child; code=$?; ! kill -0 $child 2>/dev/null; do :; done
ended=$(clock)
kill -KILL -- "-$child" 2>/dev/null
if [ $code = 0 ]; then
  if command -v nvidia-smi >/dev/null; then note_machine; fi
  if [[ $step = *.setup && $cause = none ]]; then : >"$step/../../prepared.${files##*/}"; fi
else
  sleep 0.2 # A signal from Slurm may have reached the script first.
  [ $cause != none ] || [ -e "$own/entered" ] || cause=container
fi
echo "$rank,$code,$started,$ended,$cause" >"$step/exits/.$rank" &&
  mv "$step/exits/.$rank" "$step/exits/$rank"
