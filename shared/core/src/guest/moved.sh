#!/bin/sh
# cloud-init runs this at every boot of an instance that replaces another, before its own modules.
# spotkeeper sets these above it:
#   stand_in_gib  the size of the root that this instance has until the kept one is swapped in, or nothing
#   run_again     the once-per-instance modules that are to run, or "all"
#   has_mounts    true or false
set -u
: "${stand_in_gib=}" "${run_again=}" "${has_mounts=false}"
cloud=/var/lib/cloud
[ ! -e "$cloud/instance/spotkeeper-moved" ] || exit 0

root_bytes=$(lsblk --bytes --noheadings --raw --inverse --output SIZE "$(findmnt -nvo SOURCE /)" | tail -n 1)
if [ -n "$stand_in_gib" ] && [ "$root_bytes" = $((stand_in_gib << 30)) ]; then
    # logind answers the power button. Without it EC2 waits for minutes before it swaps the root.
    cat > /run/systemd/system/spotkeeper-stand-in.target << UNIT
[Unit]
Description=Stand-in that waits for its root
DefaultDependencies=no
Wants=sysinit.target dbus.socket dbus.service systemd-logind.service
AllowIsolate=yes
UNIT
    systemctl daemon-reload && systemctl isolate --no-block spotkeeper-stand-in.target && sleep 600
    exit 0
fi

# cloud-init skips a module that has a file in sem.
for file in "$cloud"/instances/*/sem/*; do
    name=${file##*/}
    case " $run_again " in
        " all " | *" ${name#config_} "*) ;;
        *) [ -e "$cloud/instance/sem/$name" ] || cp "$file" "$cloud/instance/sem/" ;;
    esac
done

# cloud-init has already named the host after its new address. The journal has the name that it booted with.
name=$(journalctl --boot --unit cloud-init-local.service --output export | sed -n 's/^_HOSTNAME=//p' | head -n 1)
if [ -n "$name" ] && [ "$name" != localhost ]; then
    echo "$name" > /etc/hostname
    echo "$name" > /proc/sys/kernel/hostname
    # cloud-init leaves a name alone that differs from this file.
    echo kept-by-spotkeeper > "$cloud/data/previous-hostname"
fi

if ! $has_mounts && [ -e /etc/spotkeeper/mounts.sh ]; then
    /bin/sh /etc/spotkeeper/mounts.sh uninstall
fi
touch "$cloud/instance/spotkeeper-moved"
sync
