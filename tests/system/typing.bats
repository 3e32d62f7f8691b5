#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Files as people save them, text that must stay text, and the stated limits.

source "$BATS_TEST_DIRNAME/harness.bash"

clean_file() {
    cat <<END
# Café
volumes = (
  { name = "site"; type = "host-path"; params = { path = "$T/my site/café"; }; at = "$T/mnt/à b"; }
);
classes = ( { name = "c"; type = "loop-block"; fs = "ext4"; size = "1536MiB"; mount_options = [ "nodev" ]; } );
claims = ( { name = "db"; class = "c"; size = "10GiB"; } );
END
}

# reads_alike SED-SCRIPT
reads_alike() {
    clean_file | sed -z "$1" >etc/berth.conf
    not cmp -s etc/berth.conf <(clean_file)
    equal "$1: $(berthctl reload --json | jq .changed)" "$1: false"
}

# is_refused SED-SCRIPT MESSAGE
is_refused() {
    clean_file | sed -z "$1" >etc/berth.conf
    exits 2 berthctl reload
    says "berth.conf:" "$2"
}

@test "a file gives the same objects however it was saved, or an error that names the cause" {
    mkdir -p "my site/café"
    echo text >"my site/café/file"
    clean_file >etc/berth.conf
    start
    holds "mnt/à b/file" text
    for script in 's/\n/\r\n/g' 's/\n/\r/g' 's/^/\xef\xbb\xbf/' 's/ = /\t=\t/g' 's/ = /: /g' 's/\n$//' \
        's/} );/}, );/g; s/" ]/", ]/' 's/; }/ }/g' 's/10GiB/10 GiB/' 's/10GiB/10g/' 's/1536MiB/1.5G/' \
        's/ext4/EXT4/' 's|café";|café/";|; s|b"; }|b//"; }|'; do
        reads_alike "$script"
    done
    clean_file >etc/berth.conf
    for leftover in a.conf~ .a.conf.swp '#a.conf#' a.conf.{dpkg-old,dpkg-dist,rpmnew,bak,orig}; do
        clean_file >"etc/conf.d/$leftover"
    done
    ln -s user@host.1234 'etc/conf.d/.#a.conf'
    equal "$(berthctl reload --json | jq .changed)" false
    is_refused 's/"10GiB"/10GiB/' 'write "10GiB"'
    is_refused 's/10GiB/1,5G/' 'is not a size'
    is_refused 's/"db"/“db”/' 'curly quotes'
    is_refused 's/ = /\xc2\xa0= /' 'no-break space'
    is_refused 's/é/\xe9/g' 'save the file as UTF-8'
    is_refused 's|path = "/|path = "~/|' 'path'
}

@test "a path with a shell's, printf's and the mount table's special characters is only a path" {
    # shellcheck disable=SC2016  # and nothing may expand it later
    odd='-x $(touch pwned); %s%n,ro \040 *'
    typed=${odd//\\/\\\\}
    mkdir -- "$odd"
    config <<END
volumes = ( { name = "v"; type = "loop-block"; size = "16MiB"; at = "$T/mnt/$typed";
              params = { file = "$T/$typed/v.img"; create = true; }; } );
END
    start
    touch "mnt/$odd/file"
    equal "$(berthctl path volume:v data)" "$T/mnt/$odd"
    grep -qF "is at $T/mnt/$odd" log
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    config </dev/null
    reload
    nothing_left
    [[ ! -e pwned ]]
}

@test "control characters in a file, its name or a holder's name reach no terminal or log" {
    odd=$'\e[31m\nforged'
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    cp "$(command -v sleep)" "$odd"
    background env -C mnt/site "$T/$odd" 600
    eventually grep -q forged "/proc/$!/comm"
    config </dev/null
    berthctl reload
    eventually reports '\x1b[31m\x0aforged'
    printf 'claims = ( { name = "a\\x1b[31m\\nforged"; at = "/a\\x1b"; size = "\\x1b"; } );' >"etc/conf.d/$odd.conf"
    for command in reload "check --config etc/berth.conf" status events "get workloads" \
        "describe workload volume:site" "wait --timeout 1ms" "get volume $odd" "delete claim $odd"; do
        IFS=" " read -rd "" -a words <<<"$command" || true
        berthctl "${words[@]%$'\n'}" >>shown 2>&1 || true
    done
    contains "$(<shown)" '\x1b[31m\x0aforged.conf:1:' 'control character \x1b' '(\x1b[31m\x0aforged)'
    not grep -e $'\e' -e '^forged' shown log
}

@test "a driver file's name stays within its metric's label" {
    mkdir drivers
    echo text >drivers/$'a"} 1\nforged{x="\\.so'
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    launch
    berthctl metrics >scraped
    grep -F 'a\"} 1' scraped
    not grep ^forged scraped log
}

@test "a mount option cannot smuggle in another" {
    for option in 'nodev,suid' 'nodev suid' 'context=\"a' bind helper=sh X-mount.mkdir; do
        echo "volumes = ( $(image v "mount_options = [ \"$option\" ];") );" >v.conf
        exits 2 berthctl check -f v.conf "${DRIVER_OPTIONS[@]}"
        says mount_options
    done
}

@test "a file that is too large or too deep is refused, with the limit" {
    start
    head -c 33M /dev/zero | tr '\0' ' ' >big.conf
    exits 2 berthctl apply -f big.conf
    says "limit of 32 MiB"
    printf 'claims = %s' "$(printf '(%.0s' {1..1000})" >deep.conf
    exits 2 berthctl apply -f deep.conf
    says "nested more than 16 deep"
}
