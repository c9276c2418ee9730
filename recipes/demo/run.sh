#!/usr/bin/env bash
# Usage: [stage=1] [stop_stage=3] run.sh [--key value ...]
set -euo pipefail
out=${out:-results/demo}
runs() { [ "${stage:-1}" -le "$1" ] && [ "$1" -le "${stop_stage:-3}" ]; }

if runs 1; then samevoice train ecapa_c1024 --output_folder "$out/ecapa" "$@"; fi
if runs 2; then samevoice study study_demo --output_folder "$out/study" "$@"; fi
if runs 3; then samevoice study study_control --output_folder "$out/control" "$@"; fi
