#!/usr/bin/env bash
# lint.sh BUILD   runs every check of format and style, and fails at the end if any did
# "make lint" calls it with the compiler's flags in TIDY_FLAGS and VECTOR_FLAGS.
set -euo pipefail

venv=$1/lint-venv
pins=tools/setup/lint-requirements.txt
read -ra tidy_flags <<<"${TIDY_FLAGS:?}"
read -ra vector_flags <<<"${VECTOR_FLAGS:?}"
failed=()

if ! cmp -s "$pins" "$venv/pins"; then
    echo "Installing with pip into $venv: $(xargs <"$pins")"
    /usr/bin/python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$pins"
    cp "$pins" "$venv/pins"
fi

# sources PATTERN   prints the project's files of that name, one a line
sources() {
    find base data kernels partition train tools tests -type f -name "$1" | sort
}

# tidy FLAG...   checks the files named on standard input
tidy() {
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${tidy_flags[@]}" "$@" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

# check NAME COMMAND...
check() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

mapfile -t c_files < <(sources '*.[ch]')
mapfile -t scripts < <(sources '*.sh')
mapfile -t python_files < <(sources '*.py')
mapfile -t typed_files < <(sources '*.py' | grep -v '^tests/')

check clang-format clang-format --dry-run --Werror "${c_files[@]}"
check shellcheck shellcheck --external-sources .ci/run "${scripts[@]}"
check "ruff check" "$venv/bin/ruff" check --quiet --no-cache "${python_files[@]}"
check "ruff format" "$venv/bin/ruff" format --diff --quiet --no-cache "${python_files[@]}"
check mypy "$venv/bin/mypy" --no-error-summary --cache-dir "$venv/cache" "${typed_files[@]}"
check clang-tidy tidy < <(sources '*.c' | grep -v '^kernels/cpu/vector/')
check "clang-tidy, vector kernels" tidy "${vector_flags[@]}" < <(sources '*.c' | grep '^kernels/cpu/vector/')

if [[ ${#failed[@]} -gt 0 ]]; then
    printf 'lint: %s failed\n' "${failed[@]}" >&2
    exit 1
fi
