#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Drivers in Python: the scaffold, the example, and the package's services.

source "$BATS_TEST_DIRNAME/programs.bash"

# serve_acme [KEYS]: has berthd mount a volume of the scaffold, with those keys in its entry.
serve_acme() {
    berthctl driver new acme --language python
    add_driver_folder
    install -m 755 acme/acme.driver drivers
    config <<END
drivers = ( { name = "acme"; ${1:-} } );
volumes = ( { name = "v"; type = "acme"; size = "16MiB"; $(at v) } );
END
    start
    echo text >mnt/v/file
}

serve_client() {
    use_program client
    echo hunter2 >secret
    echo user=ada >secrets
    config <<<"drivers = ( { name = \"client\"; settings = { folder = \"$T\"; }; } );"
    start
}

# client NAME [PARAMS]
client() {
    echo "volumes = ( { name = \"$1\"; type = \"client\"; $(at "$1") params = { ${2:-} }; } );"
}

@test "the scaffold has under 50 lines, and passes the test as it is" {
    exits 0 berthctl driver new acme --language python
    says "acme/acme.driver" "driver test acme.driver -f test.conf"
    (($(wc -l <acme/acme.driver) < 50))
    exits 0 berthctl driver info acme/acme.driver
    says "mounter, notify" "ephemeral, enforces-size" 65536
    mkdir scratch
    exits 0 env TMPDIR="$T/scratch" berthctl driver test acme/acme.driver -f acme/test.conf
    says " 0 failed" "ok    kill " "ok    read-only "
    is_empty scratch
    equal "$(mounts)" ""
    exits 1 env PYTHONPATH="$BERTH_PREFIX/libexec/berth/python" acme/acme.driver
    says "Try: berthctl driver info"
}

@test "new refuses a language that it has no scaffold for" {
    exits 2 berthctl driver new acme --language cobol
    says "only for c, python" driver-protocol.md
    [[ ! -e acme ]]
    exits 2 berthctl driver info acme.so --language python
    says "takes no --language"
}

@test "check validates against a program, without root, and leaves nothing behind" {
    berthctl driver new acme --language python
    cp -r "$BERTH_PREFIX" moved # the package is found wherever Berth is
    mkdir -m 777 scratch
    check=(setpriv --reuid 65534 --regid 65534 --clear-groups env TMPDIR="$T/scratch"
        ASAN_OPTIONS= moved/bin/berthctl check --driver-dir acme -f)
    exits 0 "${check[@]}" acme/test.conf
    sed 's/inodes/indoes/' acme/test.conf >typo.conf
    exits 2 "${check[@]}" typo.conf
    says 'did you mean "inodes"'
    is_empty scratch
}

@test "its mount outlasts kill -9 of the driver and of berthd, and each new process hears of it" {
    serve_acme 'log_level = "debug";'
    equal "$(capacity mnt/v)" $((16 * MiB))
    is driver acme '[.isolated, .state]' '[true,"ready"]'
    eventually logged 'driver "acme": event 1: up v'
    table=$(mount_table)
    pid=$(field driver acme .pid)
    : >log
    kill -KILL "$pid"
    eventually has_new_process acme "$pid"
    eventually logged 'event 1: up v'
    pid=$(field driver acme .pid)
    crash
    eventually has_exited "$pid"
    : >log
    start
    eventually logged 'event 1: up v'
    equal "$(mount_table)" "$table"
    holds mnt/v/file text
    config <<<'drivers = ( { name = "acme"; log_level = "debug"; } );'
    reload
    eventually logged 'event 2: down v'
    nothing_left
    not compgen -G "$BERTH_PREFIX/libexec/berth/python/*/__pycache__"
}

@test "its request to reconcile has Berth look at the volume" {
    berthctl driver new acme --language python
    add_driver_folder
    # Nothing else would ask about its health for 30 s, and only the request makes it bad.
    cat <(sed '$d' acme/acme.driver) - <<END >drivers/acme.driver
import signal
woken = []
@driver.callback
def check_health(call):
    if woken:
        call.health("degraded", "woken")
signal.signal(signal.SIGUSR1, lambda *_: woken.append(1) or driver.reconcile("v"))
driver.run()
END
    chmod 755 drivers/acme.driver
    config <<<"volumes = ( { name = \"v\"; type = \"acme\"; $(at v) } );"
    start
    not has_event health v
    kill -USR1 "$(field driver acme .pid)"
    eventually has_event health v
}

@test "driver restart upgrades it under its mount, and keeps it if the new file is broken" {
    serve_acme
    table=$(mount_table)
    sed -i 's/"0.1.0"/"0.2.0"/' drivers/acme.driver
    berthctl driver restart acme
    is driver acme .version 0.2.0
    pid=$(field driver acme .pid)
    sed -i 's/def tear_down/def teardown/' drivers/acme.driver
    exits 1 berthctl driver restart acme
    says "the running one stays" "exited with 1"
    logged "'teardown' is no callback"
    is driver acme .pid "$pid"
    equal "$(mount_table)" "$table"
}

@test "a process that is started again from a replaced file is announced" {
    serve_acme
    sed -i 's/"0.1.0"/"0.2.0"/' drivers/acme.driver
    is driver acme .version 0.1.0
    kill -KILL "$(field driver acme .pid)"
    eventually is driver acme .version 0.2.0
    eventually logged "version 0.2.0 now runs in place of version 0.1.0"
}

@test "the example passes the test, and provisions, snapshots and deletes" {
    add_driver_folder
    install -m 755 "$BERTH_PREFIX/share/doc/berth/examples/folders.driver" drivers
    sed "s|/srv/|$T/|g" "$BERTH_PREFIX/share/doc/berth/examples/folders.conf" | config
    mkdir pool
    # Each kill starts Python anew, so those sweeps are made only with BERTH_SWEEP.
    [[ -n ${BERTH_SWEEP:-} ]] || sample=(--skip "kill,kill-storage,kill-snapshot")
    exits 0 berthctl driver test drivers/folders.driver -f etc/berth.conf "${sample[@]}"
    says " 0 failed" "only clone_snapshot could show"
    start
    echo text >mnt/notes/file
    berthctl snapshot notes --name monday --live
    holds pool/snapshots/*/file text
    edit_config /claims/d
    reload
    delete claim notes --with-snapshots
    is_empty pool/volumes
    is_empty pool/snapshots
}

@test "the services, params, memory and facts reach a program" {
    serve_client
    apply < <(client v)
    berthctl remount v
    diff - v.found <<'END'
(1, 2000, {'a': 'b'}, True)
(False, True, False, False)
((3, 'in', 'b\n'), 'v', None, {'mounts': '1'})
({'user': 'ada'}, True)
END
    logged 'driver "client": volume "v": the secret is [secret]'
    not logged "in detail"
    delete -f applied.conf
    nothing_left
    apply < <(client frozen)
    refuses_writes mnt/frozen
    delete -f applied.conf
}

@test "a failed init, an exception and a refused service each show their cause, and no secret" {
    touch unready
    serve_client
    apply_without_waiting < <(client a 'fault = "bug";')
    eventually reports "the array is still booting"
    rm unready
    apply_without_waiting < <(client b 'fault = "refusal";')
    apply_without_waiting < <(client c 'fault = "surrogate";')
    eventually reports "client.driver:" "KeyError: '[secret]'" "a secret among the arguments" \
        UnicodeEncodeError
    apply_without_waiting < <(client d 'fault = "reason";')
    apply_without_waiting < <(client e 'fault = "key";')
    eventually reports "'no_space' is no reason" "'atributes' is no key of new_mounter"
    logged "Traceback"
    not logged hunter2
    is driver client .restarts 0
}
