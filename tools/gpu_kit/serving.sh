#!/usr/bin/env bash
# Usage: serving.sh bf16|fp8|ranks [FLAG...]. The serving cases of docs/performance.md, through the HTTP API of one
# node, which also takes the flags.
set -euo pipefail
baton=${BATON_PROGRAM:?}
model=${BATON_SERVING_MODEL:-${BATON_FIXTURES:?}/llama-3.1-8b-shape}
port=${BATON_SERVING_PORT:-18000}
# Divides every concurrency and length, for a trial on a small device.
scale=${BATON_SERVING_SCALE:-1}

# Each case is a concurrency, a prompt's length and a reply's.
context=4096
case ${1:-} in
  bf16) flags=() cases=("1 128 512" "16 2048 1" "256 1000 1000") ;;
  fp8)
    flags=(--quantization=fp8 --kv-cache-dtype=fp8)
    cases=("1 128 512" "512 1000 1000" "1024 128 128")
    ;;
  ranks) flags=() context=32768 cases=("1 128 512" "16 2048 1" "64 1000 1000" "1 32000 256") ;;
  *) echo "Usage: $0 bf16|fp8|ranks [FLAG...]" >&2 && exit 2 ;;
esac

start=$SECONDS
"$baton" serve "$model" --load-format=dummy --device="${BATON_TEST_DEVICE:-cuda}" --prefill-replicas=0 \
  --port="$port" --grpc-port=0 --max-num-seqs=1024 --max-model-len=$((context / scale)) "${flags[@]}" "${@:2}" &
server=$!
trap 'kill "$server"; wait' EXIT
measure() { "$baton" bench --base-url="http://127.0.0.1:$port" "$@"; }
until measure --num-prompts=1 --input-len=1 --output-len=1 --vocab-size=256 >/dev/null 2>&1; do
  kill -0 "$server"
  sleep 0.5
done
echo "First answer after $((SECONDS - start)) s"

result=$(mktemp)
for i in "${!cases[@]}"; do
  read -r streams prompt reply <<<"${cases[i]}"
  streams=$(((streams + scale - 1) / scale))
  measure --seed=$((i + 1)) --max-concurrency="$streams" --num-prompts=$((4 * streams)) \
    --input-len=$((prompt / scale)) --output-len=$(((reply + scale - 1) / scale)) \
    --vocab-size=$((32000 / scale / scale + 256)) --result-filename="$result"
  if ((reply > 1)); then figure=output_throughput; else figure=input_throughput; fi
  # The steady state's figure follows the whole run's.
  rate=$(sed -n "s/.*\"$figure\": \([0-9]*\).*/\1/p" "$result" | tail -n 1)
  per_token=$(sed -n 's/.*"median_tpot_ms": \([0-9]*\.\?[0-9]\{0,2\}\).*/\1/p' "$result" | tail -n 1)
  echo "${streams}x$prompt/$reply figure=$rate tokens/s${per_token:+, $per_token ms a token}"
done
rm "$result"
