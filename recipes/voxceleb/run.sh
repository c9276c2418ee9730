#!/usr/bin/env bash
# Usage: [stage=1] [stop_stage=5] run.sh VOXCELEB MUSAN RIRS_NOISES [--key value ...]
set -euo pipefail
[ $# -ge 3 ] || { sed -n 2p "$0" >&2; exit 2; }
recipe=${recipe:-ecapa_c1024}
out=${out:-results/voxceleb/$recipe}
train=(samevoice train "$recipe" --output_folder "$out"
  --data_folder "$1" --musan_folder "$2" --rir_folder "$3" "${@:4}")
runs() { [ "${stage:-1}" -le "$1" ] && [ "$1" -le "${stop_stage:-5}" ]; }

if runs 1; then "${train[@]}" --stop_stage prepare; fi
if runs 2; then "${train[@]}" --stage train --stop_stage train; fi
if runs 3; then "${train[@]}" --stage embed --stop_stage embed; fi
if runs 4; then "${train[@]}" --stage score; fi
if runs 5 && [ ! -e "$out/export" ]; then samevoice export "$out" --out "$out/export"; fi
