#!/usr/bin/env bash
# Usage: [stage=1] [stop_stage=4] run.sh COMMON_VOICE [--key value ...]
set -euo pipefail
[ $# -ge 1 ] || { sed -n 2p "$0" >&2; exit 2; }
recipe=${recipe:-iberian_mhubert}
study=("$recipe" --output_folder "${out:-results/commonvoice_iberian/$recipe}" --data_folder "$@")
runs() { [ "${stage:-1}" -le "$1" ] && [ "$1" -le "${stop_stage:-4}" ]; }

if runs 1; then samevoice study "${study[@]}" --dry_run; fi
if runs 2; then samevoice interval "${study[@]}"; fi
if runs 3; then samevoice cltm "${study[@]}"; fi
if runs 4; then samevoice study "${study[@]}"; fi
