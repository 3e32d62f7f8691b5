# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the tests of encryption share, here and in the guest.

# make_key NAME...: $T/NAME.key. The fixed start makes sure that Berth takes it for random.
make_key() {
    local name

    for name; do
        { printf %s "$KEY_START" && head -c 55 /dev/urandom; } >"$T/$name.key"
    done
}

# key NAME: the key that encrypts a volume, class or claim with $T/NAME.key.
key() {
    echo "encryption = { key_file = \"$T/$1.key\"; };"
}

# opens STORAGE NAME: cryptsetup takes that key. It would wait for loop-block to unlock an image.
opens() {
    cryptsetup open --disable-locks --test-passphrase --key-file "$T/$2.key" "$1"
}

# lacks_marker STORAGE
lacks_marker() {
    not grep -qaF "$MARKER" "$1"
}

KEY_START=$'\1\377\376\375\374\373\372\371\370'
MARKER=a-marker-that-must-stay-hidden
