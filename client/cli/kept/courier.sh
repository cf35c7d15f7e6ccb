# shellcheck shell=sh disable=SC2154
# Runs inside the job for an attached client, and follows locate.sh. Its arguments are the stamps of
# the client's two parcels. client/cli/courier.h tells the conversation.
[ -n "$shells" ] || exit 0
tries=0 most=$((16 * 1024 * 1024))
until [ -p "$run/bell" ]; do
    [ $((tries += 1)) -le 200 ] || exit 0
    sleep 0.05
done
exec 3<>"$run/bell"
box=$(mktemp -d "$run/box.XXXXXX") || exit
trap 'rm -rf "$box"' EXIT
trap 'leaving=yes; echo >&3' TERM HUP
echo $$ >"$run/courier"

fetch() {
    echo "$2" >"$box/$1.sent"
    read_stamp "$1"
    [ ! -e "$run/begun" ] && [ "$2" -gt "$stamp" ] || return 0
    echo "want $1"
    read -r size && mkdir "$box/$1" && head -c "$size" >"$box/tar" &&
        tar -xo -C "$box/$1" -f "$box/tar" && rm -rf "${kept:?}/$1" && mv "$box/$1" "$kept/$1"
}

# A parcel that changes meanwhile is sent at the ring that follows.
send() {
    read_stamp "$1"
    [ "$stamp" -gt "$(cat "$box/$1.sent")" ] || return 0
    # The archive is what counts: each file adds to it, however small.
    { tar -c -C "$kept/$1" . 2>/dev/null && : >"$box/whole"; } | head -c $((most + 1)) >"$box/tar"
    size=$(wc -c <"$box/tar")
    rm "$box/whole" 2>/dev/null || [ "$size" -gt $most ] || return 0
    if [ "$size" -gt $most ]; then
        echo "large $1"
    else
        echo "parcel $1 $stamp $size"
        cat "$box/tar"
    fi
    echo "$stamp" >"$box/$1.sent"
}

fetch prompt "$1" && fetch files "$2" || exit
: >"$run/delivered"
while :; do
    last=${leaving-} flushing=
    [ ! -e "$run/flush" ] || flushing=yes
    if [ -e "$run/forget" ]; then
        echo forget
        exit 0
    fi
    # No signal may cut a parcel short.
    (trap '' TERM HUP && send prompt && send files)
    [ -z "$flushing" ] || rm -f "$run/flush"
    [ -z "$last" ] || exit 0
    read -r _ <&3
done
