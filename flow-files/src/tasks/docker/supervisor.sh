# Runs a container's command, and keeps the container alive until its background processes have exited.
# Arguments: the timeout for those in centiseconds, the error for exceeding it (or nothing), the command.
# Variables are assigned only in a sibling of the command, so its environment stays unchanged.

# Sets pid, name, state, group and session for the process whose directory is $1.
read_stat() {
    { read -r line <"$1/stat"; } 2>/dev/null || return
    pid=${line%% *}
    name=${line#*\(}
    name=${name%\)*}
    set -- ${line##*\)}
    state=$1 group=$3 session=$4
}

# Lists the background processes. A daemon has another session, and is listed only after TERM.
list_processes() {
    pids= ungrouped_pids= descriptions=
    for directory in /proc/[0-9]*; do
        read_stat "$directory" || continue
        case $pid in 1 | $$ | "$own_pid") continue ;; esac
        [ "$state" != Z ] || continue
        [ "$session" = "$own_session" ] || [ -n "$term_state" ] || continue
        pids="$pids $pid"
        descriptions="$descriptions${descriptions:+,} \`$name\` (pid $pid)"
        [ "$group" = "$own_group" ] || ungrouped_pids="$ungrouped_pids $pid"
    done
    [ -n "$pids" ]
}

# Sets now, in centiseconds. The prefix 1 keeps a fraction such as 08 from being parsed as octal.
read_clock() {
    read -r now line </proc/uptime
    now=$((${now%.*} * 100 + 1${now#*.}))
}

# The init process sends TERM to the process group. This forwards each one to the other groups.
forward_term() {
    [ "$term_state" = received ] || return 1
    term_state=forwarded
    list_processes
    kill -TERM $ungrouped_pids 2>/dev/null
    return 0
}

# Returns 1 if processes remain after $1 centiseconds. After TERM it waits until the runner kills them.
wait_for_processes() {
    read_clock
    start=$now
    # One scan misses a process that is forked during the scan by a parent that then exits.
    while list_processes || list_processes; do
        read_clock
        forward_term
        [ -n "$term_state" ] || [ $((now - start)) -lt "$1" ] || return 1
        sleep 0.05 2>/dev/null
    done
    return 0
}

# Reads the command's exit code from standard input, and exits with the container's.
supervise_command() {
    term_state=
    trap 'term_state=received' TERM
    read_stat /proc/self
    own_pid=$pid own_group=$group own_session=$session
    # TERM interrupts `read`. End of input means that the writer was killed.
    until read -r status; do
        forward_term || exit 137
    done
    # A failed command only gets time to flush its logs.
    [ "$status" = 0 ] || set -- 100 ''
    if ! wait_for_processes "$1"; then
        error=${2:+$2$descriptions}
        kill -TERM $pids 2>/dev/null
        wait_for_processes 100
        [ -z "$error" ] || { printf '%s\n' "$error" >&2; exit 1; }
    fi
    exit "$status"
}

# The command runs in the foreground, because `&` would make it ignore INT and QUIT.
trap : TERM
exec 3>&1
{
    trap : TERM
    (shift 2; exec "$@" >&3 3>&-)
    echo $?
} | supervise_command "$1" "$2"
