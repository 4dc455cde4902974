# The batch script. It holds the nodes, and runs each step that is queued in the shared folder, so
# nothing has to stay alive on the login node. `mine` and `idle_s` are set before it.
shopt -s nullglob
cd "$mine" && mkdir -p "$SLURM_JOB_ID"/{queue,steps} && cd "$SLURM_JOB_ID" || exit 78
exec >batch.log 2>&1 </dev/null
trap ': >ended' EXIT
trap 'exit 143' TERM
scontrol show hostnames "$SLURM_JOB_NODELIST" >hosts.partial && mv hosts.partial hosts || exit

used_s=$SECONDS seen=
is_wanted() {
  # The nodes' clocks may differ, so only a change in this file counts.
  read -r latest <../seen
  if [ "$latest" != "$seen" ]; then seen=$latest used_s=$SECONDS; fi
  ((SECONDS - used_s < idle_s)) && [ -d "$mine" ]
}

while is_wanted; do
  for queued in queue/*; do
    step=$PWD/steps/${queued##*/}
    rm "$queued" && : >"$step/began" || continue
    # In the background, because a shell takes no signal while it runs a command itself.
    bash "$step/step.sh" "$step" >"$step/srun.log" 2>&1 &
    # A script has a timeout of its own, but the fetch of an image has none.
    while kill -0 $! 2>/dev/null && [ ! -e "$step/started" ]; do
      is_wanted || exit 0
      sleep 0.05
    done
    wait $!
    echo $? >"$step/.srun" && mv "$step/.srun" "$step/srun.exit"
    used_s=$SECONDS
  done
  sleep 0.1
done
