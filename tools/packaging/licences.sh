#!/usr/bin/env bash
# licences.sh FILE...   prints the licence texts of the installed packages that these files are from
# The code of xxHash is compiled into the program, so its header always counts among them.
set -euo pipefail

# Each of these prints the paths of a file's licence texts, or nothing.

from_debian() {
    local copyright=/usr/share/doc/${package_of[${1#/usr}]:-}/copyright
    [[ -f $copyright ]] || return 0
    echo "$copyright"
    # Debian keeps the common texts once, and refers to them.
    grep -o '/usr/share/common-licenses/[[:alnum:].-]*[[:alnum:]]' "$copyright" || true
}

from_conda() {
    local record folder
    [[ -n ${CONDA_PREFIX:-} ]] || return 0
    record=$(grep -lF "\"${1#"$CONDA_PREFIX"/}\"" "$CONDA_PREFIX"/conda-meta/*.json) || return 0
    folder=$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "${record%%$'\n'*}")
    [[ ! -d $folder/info/licenses ]] || find "$folder/info/licenses" -type f
}

# A library with a prefix of its own, as in a module system or NVIDIA's toolkit.
from_prefix() {
    local prefix=${1%/*/*}
    prefix=${prefix%/targets/*}
    [[ $prefix == /*/* && $prefix != /usr/lib* && $prefix != /usr/local ]] || return 0
    find "$prefix" -maxdepth 4 -type f \( -iname 'licen[cs]e*' -o -name 'COPYING*' -o -name 'EULA*' \)
}

read -ra compile <<<"${CC:-cc} ${CPPFLAGS:-}"
xxhash=$("${compile[@]}" -M -include xxhash.h -x c /dev/null | grep -o '[^ ]*/xxhash\.h' | sort -u)

mapfile -t files < <(readlink -f "$@" "$xxhash")

# dpkg may know a file of /usr/lib by its old path in /lib.
declare -A package_of printed
while read -r package path; do
    package_of[${path#/usr}]=${package%%[:,]*}
done < <(dpkg-query --search "${files[@]}" "${files[@]#/usr}" 2>/dev/null)

echo "The licences of the libraries that halograph is built with. None of them is halograph's own."
for file in "${files[@]}"; do
    for source in from_debian from_conda from_prefix; do
        texts=$("$source" "$file" | sort -u)
        [[ -z $texts ]] || break
    done
    printf '\n======== %s\n' "${file##*/}"
    if [[ -z $texts ]]; then
        echo "No licence text was found."
        echo "No licence text was found for $file; add it before you pass the package on." >&2
    fi
    while IFS= read -r text; do
        [[ -f $text ]] || continue
        sum=$(md5sum <"$text")
        if [[ -n ${printed[$sum]:-} ]]; then
            echo "See $text, under ${printed[$sum]} above."
        else
            printed[$sum]=${file##*/}
            printf -- '-------- %s\n' "$text"
            cat "$text"
        fi
    done <<<"$texts"
done
