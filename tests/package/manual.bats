#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Help, manual pages, completion and the sample configuration agree with the programs.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

MAN=$TOP/docs/man

# section NAME PAGE
section() {
    awk -v name="^# $1\$" '/^# / { inside = $0 ~ name } inside' "$2"
}

# The lines of a page that head an indented entry, without their markup.
entries() {
    awk '/^\t/ && head ~ /^\*/ { print head } { head = $0 }' | sed -E 's/\*//g; s/\b_|_\b//g'
}

options_in() {
    grep -oE -- '--[a-z][a-z-]*' | sort -u
}

commands_in_help() {
    berthctl --help | sed -n '/^Options:/q; s/^  \([a-z-]*\) .*/\1/p' | sort
}

options_in_help() {
    "$@" --help | grep -E '^ +(-[a-z], )?--' | cut -c 1-22 | options_in
}

# in_bash LINE: what bash offers at the end of the line.
in_bash() {
    LINE=$1 TOP=$TOP bash --norc <<'END' | sort | paste -sd ' '
source /usr/share/bash-completion/bash_completion
source "$TOP/conf/completion/${LINE%% *}"
compopt() { :; }
COMP_LINE=$LINE COMP_POINT=${#LINE}
read -ra COMP_WORDS < <(sed 's/[:=]/ & /g' <<<"$LINE")
[[ $LINE != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
"_${COMP_WORDS[0]}" "${COMP_WORDS[0]}"
printf '%s\n' "${COMPREPLY[@]}"
END
}

# becomes SHELL TYPED LINE: at a terminal, a tab after TYPED gives LINE.
becomes() {
    local folder=$TOP/conf/completion start="bash --norc"
    local setup=". /usr/share/bash-completion/bash_completion; . $folder/berthctl; . $folder/berthd"

    if [[ $1 == zsh ]]; then
        start="zsh -f" setup="bindkey -e; fpath+=($folder); autoload compinit; compinit -u -D"
    fi
    rm -f line screen
    # shellcheck disable=SC2094  # the typist watches the screen
    {
        echo "$setup; PS1=ready\$((1 + 1))"
        eventually grep -q ready2 screen
        # Ctrl-A and Ctrl-E go to the line's ends, to make it an argument of echo.
        printf '%s\t@\001echo "\005" >line; exit\n' "$2"
        eventually test -s line
    } | TERM=dumb HISTFILE='' INPUTRC=/dev/null timeout -k 1 60 script -qfc "$start" /dev/null >screen
    holds line "$3@"
}

declare_objects() {
    mkdir site
    config <<END
volumes = ( $(folder site "$(at site)") );
workloads = ( { name = "shop"; mounts = ( { name = "img"; volume = "site"; } ); } );
END
    start
}

@test "help, manual and completion have the same commands" {
    local commands

    commands=$(commands_in_help)
    contains "$commands" apply wait
    equal "$(section COMMANDS "$MAN/berthctl.1.scd" | entries | cut -d ' ' -f 1 | sort -u)" "$commands"
    equal "$(in_bash 'berthctl ')" "$(paste -sd ' ' <<<"$commands")"
}

@test "each command has the same usage in help and manual, and the same options in completion" {
    local command usage manual

    words() { grep -oE -- '[-A-Za-z]+' | sort -u | paste -sd ' '; }
    for command in $(commands_in_help); do
        usage=$(berthctl "$command" --help | sed -n 's/^Usage: berthctl //p')
        manual=$(section COMMANDS "$MAN/berthctl.1.scd" | entries | grep -E "^$command( |\$)")
        equal "$(words <<<"$manual")" "$(words <<<"$usage")"
        equal "$(in_bash "berthctl $command --")" \
            "$({ options_in_help berthctl "$command" && echo --version; } | words)"
    done
}

@test "the manual has each option of berthctl, and no other" {
    local command

    for command in "" $(commands_in_help); do
        options_in_help berthctl ${command:+"$command"}
    done | sort -u >options
    grep -qx -- --timeout options
    equal "$(section OPTIONS "$MAN/berthctl.1.scd" | entries | options_in)" "$(cat options)"
}

@test "berthd has the same options in help, manual and both completions" {
    local options

    options=$(options_in_help berthd)
    contains "$options" --once
    equal "$(section OPTIONS "$MAN/berthd.8.scd" | entries | options_in)" "$options"
    equal "$(in_bash 'berthd --' | options_in)" "$options"
    equal "$(options_in <"$TOP/conf/completion/_berthd")" "$options"
}

@test "mount.berth has the same options in help and manual" {
    local options

    options=$("${PROGRAMS[0]%/*}/mount.berth" --help | options_in)
    contains "$options" --fake
    equal "$(section OPTIONS "$MAN/mount.berth.8.scd" | entries | options_in)" "$options"
}

@test "berth-csi has the same options in help and manual" {
    local options

    options=$("${PROGRAMS[0]%/*}/berth-csi" --help | grep '^ *-' | options_in)
    contains "$options" --endpoint
    equal "$(section OPTIONS "$MAN/berth-csi.8.scd" | entries | options_in)" "$options"
}

@test "the manual has each key of the configuration" {
    local keys key

    keys=$(cat "$TOP"/core/model/{schema.h,schedule.[ch],kinds/*.c} |
        grep -oP '(\b(CHOICE_)?KEY\(|\bFIELD\(\w+, |\{SERVICE_[A-Z]+, )"\K[a-z_]+')
    contains "$keys" fs_group sub_path socket root_uid max_freeze
    entries <"$MAN/berth.conf.5.scd" >described
    for key in $keys; do
        grep -qw "$key" described || fail "berth.conf(5) lacks $key"
    done
}

@test "each driver has a page with its params and settings, and no others" {
    local file name

    start
    for file in $(berthctl get drivers --json | jq -r '.[].file'); do
        name=$(basename "$file" .so)
        equal "$(section '.*(PARAMS|SETTINGS)' "$TOP/drivers/$name/berth-$name.7.scd" |
            entries | sed 's/(required)//' | grep -oE '[a-z_]+' | sort -u)" \
            "$(berthctl driver info "$file" --json |
                jq -r '(.settings, .class_params, .volume_params)[].name' | sort -u)"
    done
    [[ -n $name ]]
}

@test "each page renders without a warning, and its example configurations are valid" {
    local page example checked=0

    for page in "$MAN"/*.scd "$TOP"/drivers/*/*.scd; do
        scdoc <"$page" >page.roff
        equal "$(groff -man -ww -z -t -Tutf8 page.roff 2>&1)" ""
        awk '/^```/ { inside = !inside; n += inside; next } inside { print >("example" n) }' "$page"
        for example in example*; do
            grep -qsE '^[a-z]+ = [({]' "$example" || continue
            berthctl check -f "$example"
            checked=$((checked + 1))
        done
        rm -f example*
    done
    ((checked > 5))
}

@test "completion offers the daemon's objects" {
    declare_objects
    equal "$(in_bash 'berthctl delete ')" "claim class snapshot volume workload"
    equal "$(in_bash 'berthctl describe volume ')" site
    equal "$(in_bash 'berthctl delete workload shop s')" shop
    equal "$(in_bash 'berthctl wait --timeout 5s shop ')" "shop volume:site"
    equal "$(in_bash 'berthctl path shop ')" img
    equal "$(in_bash 'berthctl path volume:site ')" data
    equal "$(in_bash 'berthctl remount site ')" ""
    equal "$(in_bash 'berthctl driver restart h')" host-path
    equal "$(in_bash 'berthctl driver new ')" ""
    equal "$(in_bash 'berthctl wait --timeout ')" ""
    equal "$(in_bash 'berthctl nonsense ')" ""
    equal "$(BERTH_RUN_DIR=/nowhere in_bash "berthctl --run-dir=$T/run format ")" site
}

@test "without a daemon, completion offers no object and says nothing" {
    exits 0 berthctl --complete describe volume ""
    equal "$output" ""
}

@test "a tab completes in bash and in zsh" {
    local shell

    declare_objects
    touch fragment.conf
    for shell in bash zsh; do
        becomes "$shell" "berthctl desc" "berthctl describe "
        becomes "$shell" "berthctl wait volume:s" "berthctl wait volume:site "
        becomes "$shell" "berthctl apply -f frag" "berthctl apply -f fragment.conf "
        becomes "$shell" "berthctl apply --file=frag" "berthctl apply --file=fragment.conf "
        becomes "$shell" "berthd --state-dir sta" "berthd --state-dir state/"
    done
}

@test "the sample configuration changes nothing, and is valid also with its examples switched on" {
    cp "$TOP/conf/berth.conf" etc/
    exits 0 berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
    start
    equal "$(berthctl plan --json | jq .changed)" false
    equal "$(for kind in volumes claims workloads; do berthctl get "$kind" --json; done | jq -sc add)" "[]"
    nothing_left

    sed -E 's/^# ([a-z]+ = .*|\);| +[^ ].*[;,{(].*)$/\1/' "$TOP/conf/berth.conf" >etc/berth.conf
    grep -q '^workloads' etc/berth.conf
    berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
}
