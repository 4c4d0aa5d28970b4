#!/usr/bin/env bash
# Fails where a file includes a header of a folder above its own. docs/architecture.md has the
# folders. One that is not listed here counts as the nearest listed folder around it.
set -euo pipefail

order='tools/cli tools/check tools tools/console api api/report api/job api/search api/options
       train/run train/predict train/step train/task train/model train/input train/sample
       train/plan train/graph train/engine train/comm
       partition kernels
       data/import data/synth data/predictions data/parts data/dataset data data/h5
       base include'
# These meet only in the file formats, or not at all.
apart='train:partition partition:kernels kernels:data'

mapfile -t folders < <(tr -s ' \n' '\n' <<<"$order" | cut -d / -f 1 | sort -u | xargs ls -d 2>/dev/null)
grep -rnE --include='*.[ch]' --include='*.cu' --include='*.cuh' '^#include "[a-z]+/' "${folders[@]}" |
    awk -F '[:"]' -v order="${order//$'\n'/ }" -v apart=" $apart " '
        function level(path) {
            while (!(path in rank) && sub("/[^/]*$", "", path)) {}
            return rank[path]
        }
        function top(path) { return substr(path, 1, index(path, "/") - 1) }
        BEGIN { for (i = split(order, names, " "); i > 0; i--) rank[names[i]] = i }
        level($4) < level($1) || index(apart, " " top($1) ":" top($4) " ") {
            print $1 ":" $2 ": may not include " $4
            failed = 1
        }
        END { exit failed }'
