#!/bin/sh
# Usage: build.sh FOLDER. Puts QEMU and a Debian 12 guest there, from Debian's packages. Needs Debian 12 and root.
set -eu
rm -rf "$1"
mkdir -p "$1/packages" "$1/tools"
cd "$1"

# Unpacked and not installed, since installing QEMU can remove other packages.
apt-get update -qq
missing=$(apt-get --simulate install --reinstall --no-install-recommends \
    qemu-system-x86 qemu-system-common qemu-system-data seabios mmdebstrap | awk '$1 == "Inst" { print $2 }')
(cd packages && echo "$missing" | xargs apt-get download -qq -o APT::Sandbox::User=root)
for package in packages/*.deb; do dpkg --extract "$package" tools; done

# PostgreSQL is left in a local repository, so that the guest installs it as it would from the network.
# shellcheck disable=SC2016 # mmdebstrap sets $1 for each hook.
tools/usr/bin/mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
    --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,openssh-server,sudo,curl,iproute2 \
    --include=e2fsprogs,xfsprogs,fdisk,cloud-guest-utils,libllvm14,libxml2,libxslt1.1,libpq5,perl,ssl-cert,ucf \
    --customize-hook='chroot "$1" apt-get clean' \
    --customize-hook='chroot "$1" apt-get install -qq --download-only --no-install-recommends postgresql' \
    --customize-hook='mkdir "$1/srv/packages" && mv "$1"/var/cache/apt/archives/*.deb "$1/srv/packages"' \
    bookworm root
for package in root/srv/packages/*.deb; do
    dpkg --field "$package"
    printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' "${package##*/}" "$(stat -c %s "$package")" \
        "$(sha256sum < "$package" | cut -d ' ' -f 1)"
done > root/srv/packages/Packages
echo 'deb [trusted=yes] file:/srv/packages ./' > root/etc/apt/sources.list
rm -f root/etc/ssh/ssh_host_* root/etc/hostname root/etc/resolv.conf
: > root/etc/machine-id

cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
mke2fs -q -t ext4 -L root -d root unfinished.img 2G
rm -rf root packages
mv unfinished.img root.img
