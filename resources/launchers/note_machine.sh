# Prints one reading of this machine, as marked lines that `machine_readings.py` parses.
# POSIX sh only. It always succeeds, and starts no program on Linux unless there is an nvidia-smi.
exec 2>/dev/null
# GKE mounts the driver's programs in the last of these.
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/usr/local/nvidia/bin
say() { printf '::pacecar-machine:: %s\n' "$*"; }

# Sets $answer, and returns 124 after 10 s. A stuck driver can make nvidia-smi unkillable, so
# nothing waits for it, and it holds no pipe but the one in here.
ask() {
  answer=$(
    {
      sleep 10 &
      timer=$!
      echo "started $timer"
      {
        sh -c 'echo "started $$"; exec nvidia-smi "$1" --format=csv,noheader,nounits' sh "$1"
        printf '\nended %s\n' $?
      } &
      wait $timer
      printf '\nended 124\n'
    } </dev/null | {
      started= code=1
      while read -r word rest; do
        case $word in
          started) started="$started $rest" ;;
          ended) code=$rest; break ;;
          ?*) printf '%s %s\n' "$word" "$rest" ;;
        esac
      done
      kill -KILL $started
      exit "$code"
    }
  )
}

read -r uptime rest </proc/uptime
say reading "$uptime"

if [ -r /proc/cpuinfo ]; then
  # Up to the first blank line, which ends the first processor.
  while IFS=: read -r key value && [ -n "$key" ]; do
    case $key in
      'model name'*) say cpu_name $value ;;
      model[!\ ]*) say cpu_model $value ;;
      'CPU implementer'*) say cpu_maker $value ;;
      'CPU part'*) say cpu_part $value ;;
    esac
    case $key in flags*) break ;; esac # The shell reads by the byte, and the rest is long.
  done </proc/cpuinfo
else
  say cpu_name "$(sysctl -n machdep.cpu.brand_string)"
fi

command -v nvidia-smi >/dev/null || exit 0
query=--query-gpu=index,name,driver_version,enforced.power.limit,memory.used
counter=clocks_event_reasons_counters
counters=$counter.sw_power_cap,$counter.sw_thermal_slowdown,$counter.hw_thermal_slowdown
ask "$query,clocks_event_reasons.active,$counters,$counter.hw_power_brake_slowdown"
code=$?
case $code in
  0 | 124) ;;
  # An older driver has no counters, and may have only the former name of the flags.
  *) ask "$query,clocks_throttle_reasons.active"; code=$? ;;
esac
if [ $code != 0 ]; then say fault $code; exit 0; fi
printf '%s\n' "$answer" | while read -r line; do say gpu "$line"; done

ask --query-compute-apps=pid,process_name || exit 0
say processes
printf '%s\n' "$answer" | while read -r pid name rest; do
  # A process may put its arguments in its name, and those may hold a secret.
  case $pid in [0-9]*,) say process "${name##*/}" ;; esac
done
exit 0
