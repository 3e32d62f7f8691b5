#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The conformance test on smb, which is slow in the guest, where the real server is. The kill sweeps
# of nfs cover the same code, so they run here only with BERTH_THOROUGH.

source "$BATS_TEST_DIRNAME/../kit/kit.bash"

@test "smb passes the conformance test, with a bind mount standing in for mount.cifs" {
    local skip=(--skip "kill,kill-storage,kill-snapshot")

    [[ -z ${BERTH_THOROUGH:-} ]] || skip=()
    mkdir -p server/office/claims
    echo made-up-password >password
    cat >bin/mount.cifs <<END
#!/bin/sh
[ "\$(cat)" = made-up-password ] || { echo "mount error(13)" >&2; exit 32; }
[ -d "$T/server\${1#//127.0.0.1}" ] || { echo "mount error(2)" >&2; exit 32; }
case \$5 in *,ro) access=ro ;; *) access=rw ;; esac
case \$5 in *,noexec*) access=\$access,noexec ;; esac
exec mount -o "bind,\$access" "$T/server\${1#//127.0.0.1}" "\$2"
END
    chmod +x bin/mount.cifs
    cat >test.conf <<END
classes = ( { name = "c"; type = "smb"; params = { server = "127.0.0.1"; share = "office";
              path = "claims"; user = "ann"; password_file = "$T/password"; }; } );
END
    conform 0 "$(bundled smb)" "${skip[@]}"
    contains "$(marked ok)" secrets snapshot clone roll-back alias
    is_empty server/office/claims
}
