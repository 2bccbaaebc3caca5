#!/bin/sh
# Mounts the volumes that the instance's spotkeeper:mount tags name, and reports on the console.
# cloud-init runs it with no argument at every boot. spotkeeper sets $services above it.
set -u
: "${services=}"
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
home=/etc/spotkeeper
run=/run/spotkeeper
units=/etc/systemd/system
# These two belong to one instance.
list=/var/lib/cloud/instance/spotkeeper-mounts
released=/var/lib/cloud/instance/spotkeeper-released

install_units() {
    mkdir -p $home
    cmp -s "$0" $home/mounts.sh && return
    remove_drop_ins
    # It does not remain active, so that each start of a service checks the mounts again.
    cat > $units/spotkeeper-mounts.service << UNIT
[Unit]
Description=Wait for spotkeeper's mounts
After=cloud-config.target
Before=cloud-config.service cloud-final.service
StartLimitIntervalSec=0
[Service]
Type=oneshot
ExecStart=/bin/sh $home/mounts.sh await
UNIT
    cat > $units/spotkeeper-mounts.target << UNIT
[Unit]
Description=spotkeeper's mounts
Requires=spotkeeper-mounts.service
After=spotkeeper-mounts.service
Wants=spotkeeper-refresh.timer
UNIT
    cat > $units/spotkeeper-refresh.service << UNIT
[Unit]
Description=Mount added volumes and grow file systems
After=cloud-config.target
[Service]
Type=oneshot
LogLevelMax=notice
ExecStart=/bin/sh $home/mounts.sh refresh
UNIT
    cat > $units/spotkeeper-refresh.timer << UNIT
[Timer]
OnActiveSec=30
OnUnitInactiveSec=30
AccuracySec=1
UNIT
    for service in $services; do
        # Debian's postgresql.service, for one, only groups the instances of postgresql@.service.
        case $service in *@*) names=$service ;; *) names="$service ${service%.*}@.${service##*.}" ;; esac
        for name in $names; do
            mkdir -p "$units/$name.d"
            cat > "$units/$name.d/spotkeeper.conf" << UNIT
[Unit]
Requires=spotkeeper-mounts.target spotkeeper-mounts.service
After=spotkeeper-mounts.target spotkeeper-mounts.service
UNIT
        done
    done
    cp "$0" $home/mounts.sh
    sync
    systemctl daemon-reload
    # Some distributions start services before cloud-init has come this far.
    for service in $services; do
        systemctl try-restart --no-block "$service" 2> /dev/null
    done
    # systemd may have dropped a unit of the image from this boot, since the target did not exist yet.
    for unit in $(systemctl show --property RequiredBy --value spotkeeper-mounts.target); do
        [ "$(systemctl is-enabled "$unit")" != enabled ] || systemctl start --no-block "$unit"
    done
}

remove_drop_ins() {
    rm -f $units/*.d/spotkeeper.conf
}

uninstall() {
    list=/dev/null
    unprotect_unlisted
    remove_drop_ins
    rm -rf $units/spotkeeper-mounts.* $units/spotkeeper-refresh.* $home
    systemctl daemon-reload
}

metadata() {
    path=$1
    shift
    curl --fail --silent --show-error --max-time 5 --noproxy '*' "$@" \
        "${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}/latest/$path"
}

# Prints "MOUNT-POINT VOLUME FILE-SYSTEM COUNT DEVICE" for each mount. A dash is no volume yet, or no formatting.
read_tags() {
    token="X-aws-ec2-metadata-token: $(metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60')" &&
        keys=$(metadata meta-data/tags/instance -H "$token") || return
    for key in $(echo "$keys" | grep -x 'spotkeeper:mount:sd[a-z]*'); do
        value=$(metadata "meta-data/tags/instance/$key" -H "$token") || return
        echo "$value ${key##*:}"
    done
}

# The last whole list stays in force, so a reboot needs neither the tags nor spotkeeper.
update_list() {
    if ! read_tags > $run/tags 2> $run/error; then
        [ -e $list ] || failure="The instance's tags cannot be read: $(tail -n 1 $run/error)"
        return
    fi
    count=$(wc -l < $run/tags)
    [ "$count" -gt 0 ] || return
    grep -qvxE "/[A-Za-z0-9/._@+-]+ (vol-[0-9a-f]+|-) (ext4|xfs|-) $count sd[a-z]+" $run/tags && return
    sort $run/tags > $list.new
    cmp -s $list.new $list || { sync $list.new && mv $list.new $list; }
}

# On Nitro the serial number is the volume id. Xen has none, and keeps EC2's device name.
find_disk() {
    serial=$(grep -sl "^vol${volume#vol-} *\$" /sys/block/nvme*n1/device/serial | head -n 1)
    serial=${serial#/sys/block/}
    if [ -n "$serial" ]; then disk=/dev/${serial%%/*}; else disk=/dev/xvd${slot#sd}; fi
    [ "$volume" != - ] && [ -b "$disk" ] || return
    disk=$(readlink -f "$disk")
    device=$disk
    set -- /sys/block/"${disk##*/}"/*/partition
    if [ $# = 1 ] && [ -e "$1" ]; then
        partition=$1
        device=/dev/$(basename "${1%/*}")
    else
        partition=
    fi
}

is_empty() {
    [ -z "$(find "$1" -mindepth 1 -maxdepth 1 ! -name lost+found -print -quit)" ]
}

set_flag() {
    find "$2" -xdev -depth \( -type d -o -type f \) -exec chattr "$1" {} +
}

is_protected() {
    case $(lsattr -d "$1" 2> /dev/null) in ????i*) return ;; esac
    return 1
}

fail() {
    echo "$1" >&2
    return 1
}

# Not even root can write to an immutable file or directory. What is in use must be neither frozen nor hidden.
protect() {
    mkdir -p "$point" || return
    if is_protected "$point"; then
        return
    elif [ "$(readlink -f "$point")" != "$point" ]; then
        fail "it is a link, so give $(readlink -f "$point") instead"
    elif findmnt -rno TARGET | cut -c "-$((${#point} + 1))" | grep -qxF "$point/"; then
        fail "something is mounted beneath it"
    elif [ -e $run/booted ] && ! is_empty "$point"; then
        fail "it is not empty. Empty it, or reboot"
    elif user=$(find /proc/[0-9]*/fd /proc/[0-9]*/cwd -maxdepth 1 \( -lname "$point" -o -lname "$point/*" \) \
        -print -quit 2> /dev/null); [ -n "$user" ]; then
        user=${user#/proc/}
        fail "$(cat "/proc/${user%%/*}/comm") is using it. Make its unit wait for spotkeeper-mounts.target"
    else
        grep -qsxF "$point" $home/protected || echo "$point" >> $home/protected
        set_flag +i "$point"
    fi
}

# An earlier mount point would not let a new one be made beneath it.
unprotect_outer() {
    [ -e $home/protected ] && while read -r old; do
        case $point in "$old"/*) ! is_protected "$old" || set_flag -i "$old" ;; esac
    done < $home/protected
}

unprotect_unlisted() {
    [ -e $home/protected ] || return 0
    while read -r old; do
        if cut -d ' ' -f 1 $list 2> /dev/null | grep -qxF "$old"; then echo "$old"; else set_flag -i "$old"; fi
    done < $home/protected > $run/protected 2> /dev/null
    cmp -s $run/protected $home/protected || cp $run/protected $home/protected
}

mount_device() {
    # A volume from a snapshot has the UUID of its source.
    if [ "$type" = xfs ]; then mount -o nouuid "$device" "$1"; else mount "$device" "$1"; fi
}

# A new volume starts with the directory's owner, mode and files. The marker makes a cut-off copy start again.
fill_new_volume() {
    marker=$run/new/.spotkeeper-filling
    mkdir -p $run/new && mount_device $run/new || return
    if [ "$format" = - ]; then
        [ ! -e "$marker" ] || fail "it holds an unfinished copy of that directory. Use a new volume"
    elif is_empty $run/new || [ -e "$marker" ]; then
        touch "$marker" && sync -f $run/new && find $run/new -mindepth 1 ! -path "$marker" -delete &&
            cp -a "$point/." $run/new && sync -f $run/new && rm "$marker"
    fi
    filled=$?
    umount $run/new && return $filled
}

prepare() {
    # A disk that cannot be read shows no signature either.
    head -c 1048576 "$disk" > /dev/null && signatures=$(wipefs --no-act "$disk") || return
    if [ -z "$signatures" ] && [ "$format" != - ]; then
        "mkfs.$format" -q "$disk" || return
    fi
    type=$(blkid --probe --match-tag TYPE --output value "$device")
    [ -n "$type" ] || fail "it has no file system, and only a new, empty volume is formatted" || return
    fill_new_volume
}

grow() {
    size=$(cat "/sys/block/${disk##*/}/size")
    [ "$(cat "$run/$volume" 2> /dev/null)" != "$size" ] || return 0
    [ -z "$partition" ] || growpart "$disk" "$(cat "$partition")"
    case $(findmnt -no FSTYPE "$point" | tail -n 1) in
        ext?) resize2fs "$device" ;;
        xfs) xfs_growfs "$point" ;;
    esac && echo "$size" > "$run/$volume"
}

# Returns 2 while the volume has yet to come.
mount_volume() {
    if mountpoint -q "$point"; then
        source=$(findmnt -nvo SOURCE "$point" | tail -n 1)
        find_disk && [ "$(readlink -f "$source")" = "$device" ] && return
        [ "$volume" != - ] || return 2
        fail "$source is mounted there" || return
    fi
    unprotect_outer
    protect || return 1
    find_disk || return 2
    { prepare && mount_device "$point"; } || return 1
}

# Prints a report that has changed. A recent or failed one is repeated, since the console keeps only 64 KB.
report() {
    line="spotkeeper-mounts: mounted=$mounted failure=$(printf %s "$failure" | tr -cd '[:print:]' | cut -c -400) ."
    if [ "$line" != "$(cat $run/report 2> /dev/null)" ]; then
        echo "$line" | tee $run/report
    elif [ "$1" = await ] || { [ -z "$failure" ] && [ -z "$(find $run/report -mmin -15)" ]; }; then
        return
    fi
    # EC2 reads the serial port, which need not be the one behind /dev/console.
    read -r consoles < /sys/class/tty/console/active
    for console in $consoles; do printf '\n%s\n' "$line" > "/dev/$console"; done
}

# One try at every mount. Returns whether all are there.
mount_all() (
    flock 9
    [ ! -e $released ] || exit
    mounted='' missing='' failure='' no_growth=''
    update_list
    [ -e $list ] && while read -r point volume format _ slot <&3; do
        for outer in $missing; do
            case $point in "$outer"/*) continue 2 ;; esac
        done
        mount_volume > /dev/null 2> $run/error < /dev/null
        case $? in
            0)
                mounted=$mounted${mounted:+,}$volume
                grow > /dev/null 2> $run/error || no_growth="$point cannot grow: $(tail -n 1 $run/error)"
                continue
                ;;
            1) : "${failure:=$volume cannot be mounted at $point: $(head -n 1 $run/error)}" ;;
        esac
        missing="$missing $point"
    done 3< $list
    [ -n "$missing" ] || : "${failure:=$no_growth}"
    report "$1"
    [ -e $list ] && [ -z "$missing" ] && unprotect_unlisted && touch $run/booted
) 9> $run/lock

# Succeeds only if the kernel has let go of every file system, in every mount namespace.
release() (
    flock 9
    touch $released && sync $released && systemctl stop spotkeeper-mounts.target spotkeeper-mounts.service || exit
    sort -r $list | while read -r point volume _ _ slot; do
        find_disk || continue
        ! mountpoint -q "$point" || umount "$point" || exit
        set -- /sys/fs/*/"${device##*/}" /sys/fs/btrfs/*/devices/"${device##*/}"
        [ ! -e "$1" ] && [ ! -e "$2" ] || exit
        ! grep -qs "^[0-9]* [0-9]* $(mountpoint -x "$device") " /proc/[0-9]*/mountinfo || exit
    done
) 9> $run/lock

mkdir -p $run
case ${1:-install} in
    install)
        install_units
        systemctl start --no-block spotkeeper-mounts.target
        ;;
    await) until mount_all await; do sleep 1; done ;;
    refresh) mount_all refresh || true ;;
    release) release ;;
    uninstall) uninstall ;;
esac
