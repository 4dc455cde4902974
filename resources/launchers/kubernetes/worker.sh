# What a worker's container runs. Arguments: the prelude of every script, then pairs of a step's
# name and its script. POSIX sh only. Names are prefixed so as not to overwrite a parameter.
exec 2>&1
PACECAR_RANK=$((${PACECAR_SLICE:-0} * ${PACECAR_SLICE_HOSTS:-0} + PACECAR_RANK))
export PACECAR_OUTPUT="$PACECAR_OUTPUTS/worker-$PACECAR_RANK"
pacecar_prelude=$1 pacecar_step=prepare pacecar_shell=$(command -v bash || echo /bin/sh)
shift

pacecar_say() { echo "::pacecar $PACECAR_TRIAL:: $*"; }
# The pod's status carries this, so it outlasts a rotated log.
pacecar_report() { echo "pacecar $pacecar_step $*" >/dev/termination-log; }
# Hundredths of a second, on a clock that never jumps, with no help from `date`.
pacecar_clock() { read -r pacecar_now pacecar_idle </proc/uptime; }
# Only as process 1 does "every process" mean this container's alone.
pacecar_signal() {
  if [ $$ = 1 ]; then kill "-$1" -1; else kill "-$1" "$pacecar_child"; fi 2>/dev/null
}
pacecar_finish() {
  trap '' TERM
  pacecar_clock
  pacecar_report "$pacecar_began" "$pacecar_now"
  PATH=$PATH:/usr/bin:/bin pacecar_waits=25
  pacecar_signal TERM
  while [ $((pacecar_waits -= 1)) -gt 0 ] && pacecar_signal 0; do sleep 0.2; done
  pacecar_signal KILL
  if [ "$1" = 0 ]; then pacecar_note_machine; fi
  pacecar_hand_over
  exit "$1"
}
trap 'pacecar_finish 143' TERM

(
  PATH=$PATH:/usr/bin:/bin
  rm -rf "$PACECAR_OUTPUT" && mkdir -p "$PACECAR_FILES" && (umask 0; mkdir -p "$PACECAR_OUTPUT") &&
    # A copy, as the ConfigMap's own folder is read-only and made of links.
    if [ -d /pacecar/shipped/files ]; then cp -RL /pacecar/shipped/files/. "$PACECAR_FILES"; fi
) || pacecar_finish 1
if [ "$PACECAR_RANK" = 0 ]; then
  # Not every folder: one may be a slow mount.
  pacecar_note_packages /usr /usr/local /opt/* /opt/*/envs/* /venv /.venv venv .venv \
    "$HOME/.local" "$HOME/venv" "$HOME/.venv" "$VIRTUAL_ENV" "$CONDA_PREFIX"
fi
if [ -d /pacecar/shipped ]; then cd "$PACECAR_FILES"; fi

while [ $# -gt 0 ]; do
  if [ "$1" = run ]; then pacecar_note_machine; fi
  pacecar_step=$1
  pacecar_report
  pacecar_say step "$1"
  pacecar_clock
  pacecar_began=$pacecar_now
  # In the background, because a shell takes no signal while it runs a command itself.
  "$pacecar_shell" -c "$pacecar_prelude$2" &
  pacecar_child=$!
  wait $pacecar_child || pacecar_finish $?
  shift 2
done
pacecar_finish 0
