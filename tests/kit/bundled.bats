#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The bundled drivers pass the conformance suite, which harms no data on the way.

source "$BATS_TEST_DIRNAME/kit.bash"

@test "host-path passes, and only what is declared recycle is emptied" {
    mkdir kept emptied pool
    echo text | tee kept/file emptied/file note
    cat >test.conf <<END
volumes = ( $(folder kept), $(folder emptied 'reclaim = "recycle";'),
  { name = "made"; type = "host-path"; params = { path = "$T/made"; kind = "directory-or-create"; }; },
  { name = "note"; type = "host-path"; params = { path = "$T/note"; kind = "file"; }; } );
classes = ( { name = "c"; type = "host-path"; params = { pool = "$T/pool"; }; } );
END
    conform 0 "$(bundled host-path)"
    says "this test writes to the volumes" " 0 failed"
    contains "$(marked ok)" data delete fresh-process kill kill-storage parallel recycle \
        snapshot clone roll-back delete-snapshot kill-snapshot alias
    equal "$(ls -A kept)" file
    holds note text
    is_empty emptied
    equal "$(ls -A pool)" .berth-pool
    equal "$(find . -maxdepth 1 -name '.berth-*')" ""
    tidy
}

@test "loop-block passes every check but that of a fence, which it lacks" {
    echo 'classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; } );' >test.conf
    conform 0 "$(bundled loop-block)"
    says " 0 failed, 1 skipped"
    equal "$(marked skip)" fence
    tidy
}

@test "loop-block passes with reflinks, thin and thick, and leaves its pool as it was" {
    truncate -s 400M pool.xfs
    mkfs.xfs -q -m reflink=1 pool.xfs
    mkdir pool
    mount -o loop pool.xfs pool
    for thick in false true; do
        echo "classes = ( { name = \"c\"; type = \"loop-block\"; size = \"16MiB\";
            params = { pool = \"$T/pool\"; thick = $thick; }; } );" >test.conf
        conform 0 "$(bundled loop-block)"
        says " 0 failed, 1 skipped"
        equal "$(ls -A pool)" .berth-pool
    done
}

# The guest has a real server. Here bindfs stands in, which like NFS cannot exchange two names.
@test "nfs passes on a filesystem whose rename takes no flags" {
    command -v bindfs >/dev/null || skip "bindfs is not installed"
    mkdir -p files/claims server
    bindfs -o attr_timeout=0,entry_timeout=0 files server 3>&-
    cat >bin/mount.nfs <<END
#!/bin/sh
echo "\$1" >>"$T/mounted"
exec mount --bind -o "\$(echo "\$5" | tr , '\n' | grep -xE 'ro|rw|noexec' | paste -sd ,)" "$T/server\${1#*:}" "\$2"
END
    chmod +x bin/mount.nfs
    echo 'classes = ( { name = "c"; type = "nfs";
        params = { server = "127.0.0.1"; export = "/claims"; }; } );' >test.conf
    conform 0 "$(bundled nfs)"
    contains "$(marked ok)" snapshot clone roll-back delete-snapshot kill-snapshot alias
    grep -qx 127.0.0.1:/claims mounted
    is_empty files/claims
}

@test "block passes, and a device in block mode is left as it was" {
    truncate -s 16M one.img two.img
    cat >test.conf <<END
volumes = (
  { name = "one"; type = "block"; params = { device = "$(losetup -f --show one.img)"; }; },
  { name = "two"; type = "block"; mode = "block";
    params = { device = "$(losetup -f --show two.img)"; }; } );
END
    conform 0 "$(bundled block)"
    equal "$(marked skip)" fence
    equal "$(blkid -p -s TYPE -o value one.img)" ext4
    cmp -n $((16 * MiB)) two.img /dev/zero
    is_empty scratch
}

@test "a device that holds unknown data is not formatted" {
    echo precious >data.img
    truncate -s 16M data.img
    cp data.img before
    echo "volumes = ( $(given_image data) );" >test.conf
    conform 1 "$(bundled loop-block)"
    equal "$(marked FAIL)" filesystem
    says "is not blank" "nothing was formatted"
    cmp data.img before
    tidy
}

@test "a run that is interrupted cleans up" {
    mkdir scratch pool
    cat >test.conf <<END
volumes = ( $(image v 'reclaim = "recycle";' 16MiB) );
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/pool"; }; } );
END
    TMPDIR=$T/scratch background berthctl driver test "$(bundled loop-block)" -f test.conf >report 2>&1
    eventually grep -q "ok  *set-up " report
    kill -TERM $!
    eventually grep -q "the test was interrupted" report
    not grep FAIL report
    equal "$(ls pool)" ""
    tidy
}

@test "bad usage and bad configuration exit with 2" {
    exits 2 berthctl driver test "$(bundled block)"
    says "needs -f CONFIG"
    exits 2 berthctl driver tset x
    says 'did you mean "test"?'
    conform 2 absent.so
    says "cannot read absent.so"
    echo 'volumes = ( { name = "v"; type = "block"; params = { devise = "/x"; }; } );' >test.conf
    conform 2 "$(bundled block)"
    says "test.conf:1:" devise
    conform 2 "$(bundled host-path)"
    says 'no volume or class for the driver "host-path"'
    tidy
}

@test "info prints version, capabilities and params" {
    exits 0 berthctl driver info "$(bundled loop-block)"
    says "Version:" "attacher, provision, delete, recycle, expand" "Volume params:" "(required)"
    exits 0 berthctl driver info "$(bundled block)" --json
    equal "$(jq -c '[.name, .threads, (.volume_params[0] | .name, .type, .required)]' <<<"$output")" \
        '["block","parallel","device","path",true]'
    echo text >text.so
    exits 1 berthctl driver info text.so
    says "text.so: it cannot be loaded"
}
