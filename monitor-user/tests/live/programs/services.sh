# shellcheck shell=bash
# Runs as root before the agent, unwatched: a local apt source, sudo, and an ssh server for git.
dpkg --purge --force-depends cron 2>/dev/null
rm -rf /etc/apt/sources.list.d /etc/apt/apt.conf.d/*prox* /var/lib/apt/lists/*
echo 'deb [trusted=yes] file:/opt/packages ./' > /etc/apt/sources.list
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
echo 'ALL ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers
ln -s /opt/rust/bin/cargo /opt/rust/bin/rustc /opt/rust/bin/rustdoc /opt/bin

for package in /opt/packages/{openssh-server,libwrap0}_*.deb; do
    [ -e "$package" ] || continue
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory /
done
id sshd 2>/dev/null || echo 'sshd:*:4243:65534::/run/sshd:/usr/sbin/nologin' >> /etc/passwd
mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /run/host_key
/usr/sbin/sshd -f /dev/null -h /run/host_key -o AuthorizedKeysFile=/srv/authorized_keys -o StrictModes=no
