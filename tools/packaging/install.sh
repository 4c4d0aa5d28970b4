#!/usr/bin/env bash
# install.sh install DESTDIR PREFIX PROGRAM [PLUGIN]   copies the files, and lists them in a record
# install.sh uninstall DESTDIR PREFIX                  removes those of the record, and no others
#
# No file holds the prefix: the program finds the rest by its own place (base/installation.h).
set -euo pipefail
umask 022

readonly RECORD=share/halograph/installed-files
source=$(dirname "$0")/../..
action=$1 prefix=${3/#\~\//${HOME:-}/}
root=$2$prefix

fail() {
    echo "$*" >&2
    exit 1
}

# put MODE FILE PATH   records it first, so that uninstall also clears an install that failed
put() {
    echo "$3" >>"$root/$RECORD"
    install -D -m "$1" "$2" "$root/$3"
}

remove_recorded() {
    local path folder
    while IFS= read -r path; do
        rm -f "$root/$path"
    done <"$root/$RECORD"
    rm "$root/$RECORD"
    for folder in lib share share/doc; do
        [[ ! -d $root/$folder/halograph ]] || find "$root/$folder/halograph" -type d -empty -delete
    done
}

install_files() {
    local program=$1 plugin=${2:-} page completion file
    page=$("$program" --man-page)
    completion=$("$program" --bash-completion)
    { mkdir -p "$root/${RECORD%/*}" && [[ -w $root/${RECORD%/*} ]]; } ||
        fail "Cannot write in $root. Use sudo, or a folder of your own: make install PREFIX=~/.local"
    # An earlier version's plug-in or recipes must not stay.
    [[ ! -f $root/$RECORD ]] || remove_recorded
    mkdir -p "$root/${RECORD%/*}"

    put 755 "$program" bin/halograph
    [[ -z $plugin ]] || put 644 "$plugin" lib/halograph/libhalograph-cuda.so
    put 644 /dev/stdin share/man/man1/halograph.1 <<<"$page"
    put 644 /dev/stdin share/bash-completion/completions/halograph <<<"$completion"
    put 755 "$source/tools/slurm/train.sh" share/halograph/slurm/train.sh
    for file in "$source"/recipes/*.conf; do
        put 644 "$file" "share/halograph/${file#"$source"/}"
    done
    while IFS= read -r file; do
        put 644 "$file" "share/doc/halograph/${file#"$source"/}"
    done < <(find "$source/README.md" "$source/docs" "$source/examples" -type f)
}

[[ $prefix == /* ]] || fail "PREFIX must be an absolute path, not '$prefix'."
if [[ $action == install ]]; then
    install_files "${@:4}"
    echo "Installed $root/bin/halograph, $([[ -n ${5:-} ]] && echo with || echo without) CUDA."
else
    [[ -f $root/$RECORD ]] || fail "make install has put nothing in $root; give the PREFIX that it had."
    remove_recorded
    echo "Removed halograph from $root."
fi
