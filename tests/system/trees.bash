# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the tests of copies, freezes and archives: filesystems, and a tree that has one of everything.

# Runs berth-leaf, which is built but not installed; see leaf.c.
leaf() {
    "$LEAF" "$@"
}

find_leaf() {
    LEAF=${BERTH_BUILD:-$TOP/build/strict}/berth-leaf
    [[ -z ${BERTH_PREFIX:-} || ! -x $BERTH_PREFIX/../berth-leaf ]] || LEAF=$BERTH_PREFIX/../berth-leaf
    [[ -x $LEAF ]] || fail "$LEAF is not built"
}

# mount_new FS FOLDER [SIZE [IMAGE]]: makes a filesystem in an image, and mounts it.
mount_new() {
    local image=${4:-$T/$2.img}

    mkdir -p "$2"
    truncate -s "${3:-320M}" "$image"
    "mkfs.$1" -q "$image" >/dev/null
    mount -o loop "$image" "$2"
}

# Fills a folder with all that a copy or an archive has to keep.
plant() {
    local long

    long=$(printf 'n%.0s' {1..250})
    (
        set -e
        cd "$1"
        mkdir -p empty locked/inner shared "$long/$long"
        echo text >plain
        : >nothing
        head -c 700001 /dev/urandom >random
        echo far >"$long/$long/$long"
        echo secret >locked/inner/file
        ln plain locked/again
        ln "$long/$long/$long" near
        ln -s plain link
        ln -P link link-again
        ln -s /no/such/place dangling
        ln -s "$long/$long/$long" long-link
        mknod null c 1 3
        mknod disk b 7 300
        mkfifo fifo
        truncate -s 9G hole
        truncate -s 64M sparse
        echo middle | dd of=sparse bs=1M seek=20 conv=notrunc status=none
        echo end | dd of=late bs=1M seek=30 status=none
        # Latin-1, UTF-8 both composed and not, surrogates, and what is special to a shell or to tar.
        for name in $'caf\xe9' $'caf\xc3\xa9' $'cafe\xcc\x81' $'\xed\xa0\xbd\xed\xb8\x80' \
            $'two\nlines' '-rf' 'a\b' ' '; do
            echo "$name" >"./$name"
        done
        ln -s $'caf\xe9' $'link\xff'
        ln $'cafe\xcc\x81' $'hard\xfe'
        truncate -s 8M $'sparse\xe9'
        cp /bin/true tool
        chown 1234:4000000000 tool
        chown -h 77:88 link fifo shared
        chmod 6755 tool
        setcap cap_net_raw+ep tool
        setfattr -n user.binary -v 0x00ff0a00 plain
        setfattr -n user.empty plain
        setfattr -n 'user.a=b %41 é' -v odd plain
        setfattr -n user.large -v "$long$long$long$long$long" empty
        setfattr -h -n trusted.mark -v 1 link null
        setfacl -m u:1234:r-x,u:daemon:r--,g:99:rw-,m::rwx random fifo
        echo before >shared/older
        setfacl -m u:55:rwx -m d:u:55:rwx,d:g:66:r-- shared
        echo after >shared/newer
        chmod 3770 shared
        chmod 500 locked/inner
        chown 42:43 .
        chmod 751 .
        setfattr -n user.root -v top .
        touch -h -d '2001-02-03 04:05:06.123456789' link plain locked null .
        touch -d '1960-01-01' nothing
        touch -d '2037-01-01' empty
    )
}

# Prints all that plant varies, in an order that does not depend on the filesystem.
inventory() {
    (
        export LC_ALL=C
        cd "$1" || exit
        mapfile -d '' names < <(find . -path ./lost+found -prune -o -print0 | sort -z)
        stat -c '%N %A %u:%g %.9Y %t,%T' "${names[@]}"
        getfattr -h -d -e hex -m '^(user|trusted.mark|security.cap|system.posix)' "${names[@]}" |
            awk '/^# file/ { file = $0; next } NF { print file, $0 }' | sort
        find . ! -type d -printf '%p %n %s\n' | sort
        find . -type f -size -1000M -exec cksum {} + | sort
    )
}

# same_trees ORIGINAL COPY: and the holes are still holes.
same_trees() {
    diff -a <(inventory "$1") <(inventory "$2") &&
        (($(allocated "$2/hole") + $(allocated "$2/sparse") + $(allocated "$2/late") < 1024 * 1024))
}

# plant_deep FOLDER: a path of 3,000 folders, with files on the way and a hard link at its end.
plant_deep() {
    local part

    part=$(printf 'dd/%.0s' {1..500})
    (
        set -e
        cd "$1"
        echo bottom >"$T/bottom"
        for _ in 1 2 3 4 5 6; do
            mkdir -p "$part"
            cd -P "$part"
            touch a z
        done
        cp "$T/bottom" one
        ln one two
    )
}

deep_inventory() {
    find "$1" -path "$1/lost+found" -prune -o -printf '%d %y %T@ %m\n' -type f -printf '%d %f %n %s\n' | sort
}
