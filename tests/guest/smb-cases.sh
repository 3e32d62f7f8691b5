# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The cases of backends-cases.sh for smb.

# smb NAME PARAMS [KEYS]: a class or volume on the share "office".
smb() {
    echo "{ name = \"$1\"; type = \"smb\"; ${3:-} params = { server = \"127.0.0.1\"; share = \"office\";" \
        "user = \"$SMB_USER\"; password_file = \"/run/smb/password\"; $2 }; }"
}

smb_mounts() {
    mkdir -p "/srv/smb/my files/deep"
    printf '\xef\xbb\xbf%s\r\n' "$SMB_PASSWORD" >saved
    # shellcheck disable=SC2016  # the script expands them
    printf '#!/bin/sh\necho "$*" "$(env)" >>%s/calls\nexec /sbin/mount.cifs "$@"\n' "$T" >bin/mount.cifs
    chmod +x bin/mount.cifs
    config <<END
volumes = (
  $(smb top "" "$(at top) root_uid = 12; root_mode = \"0750\";"),
  $(smb deep 'path = "my files\\deep\\"; domain = "WORKGROUP";' "$(at deep) read_only = true;" |
        sed "s|/run/smb/password|$T/saved|; s/127.0.0.1/::1/"),
  { name = "open"; type = "smb"; params = { server = "localhost"; share = "open"; }; $(at open) } );
END
    start
    echo hello >"mnt/top/my files/deep/file"
    holds "/srv/smb/my files/deep/file" hello
    holds mnt/deep/file hello
    holds "mnt/open/my files/deep/file" hello
    refuses_writes mnt/deep
    equal "$(stat -c '%u %a' mnt/top)" "12 750"
    eventually is volume top '[.health, .usage.capacity > 0]' '["healthy",true]'
    grep -q //127.0.0.1/office calls
    not grep -rF "$SMB_PASSWORD" calls /proc/self/mountinfo log state

    rm -r "/srv/smb/my files/deep"
    eventually reports "no such share, or no such folder"
    config </dev/null
    reload
}

smb_errors() {
    echo not-the-password >wrong
    printf 'username=ann\npassword=hunter2\n' >credentials
    config <<END
volumes = (
  $(smb share "" "$(at share)" | sed s/office/absent/),
  $(smb password "" "$(at password)" | sed "s|/run/smb/password|$T/wrong|"),
  $(smb lines "" "$(at lines)" | sed "s|/run/smb/password|$T/credentials|"),
  $(smb port "" "$(at port) mount_options = [ \"port=9\" ];") );
END
    launch
    eventually reports "/absent: no such share" "/office: access denied" "the password alone" \
        "SMB is not running on it"
    cp /run/smb/password wrong
    berthctl retry password
    berthctl wait volume:password
    config </dev/null
    reload
}

smb_classes() {
    install -d -o "$SMB_USER" /srv/smb/claims
    config <<<"classes = ( $(smb c 'path = "claims";') );"
    start
    apply <<<"claims = ( $(claim db c 8MiB), $(claim DB c 8MiB) );"
    mkdir mnt/db/folder
    echo old >mnt/db/folder/file
    holds /srv/smb/claims/n1-db/folder/file old
    is_empty mnt/DB
    pool //127.0.0.1/office/claims '[.capacity > 0, .volumes]' '[true,2]'
    berthctl stop db
    berthctl snapshot db --name one
    echo new >/srv/smb/claims/n1-db/folder/file
    berthctl restore db@one
    berthctl start db
    holds mnt/db/folder/file old
    delete -f applied.conf --with-snapshots
    is_empty /srv/smb/claims
}

smb_outage() {
    local table

    mkdir site
    echo kept >/srv/smb/kept
    config <<<"volumes = ( $(smb staying "" "$(at staying)") );"
    start
    apply <<<"volumes = ( $(smb leaving "" "$(at leaving)") );"
    occupy mnt/leaving
    stop_smb_server
    background bash -c 'echo late >mnt/staying/late && : >written'
    eventually is volume staying .health unreachable
    berthctl apply -f - --wait --timeout 20s <<<"volumes = ( $(folder site "$(at site)") );"
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    delete volume leaving
    unmounted mnt/leaving
    apply_without_waiting <<<"volumes = ( $(smb late "" "$(at late)") );"
    eventually reports "cannot mount //127.0.0.1/office"

    resume_smb_server
    berthctl retry late
    berthctl wait volume:late
    holds mnt/late/kept kept
    eventually test -e written
    holds /srv/smb/late late
    eventually is volume staying .health healthy
    delete volume late
    config </dev/null
    reload
    eventually not pgrep -P "$DAEMON"
}

smb_conformance() {
    install -d -o "$SMB_USER" /srv/smb/many
    echo "classes = ( $(smb c 'path = "many";') );" >test.conf
    conforms smb provision-twice,alias
    is_empty /srv/smb/many
}
