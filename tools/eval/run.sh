#!/usr/bin/env bash
# Usage: tools/eval/run.sh FOLDER [URL]
# Runs lm-eval and guidellm, unmodified, against a Baton that serves its default model at URL, and
# compares lm-eval's answers with those of its transformers back end. The tools are installed in
# FOLDER, and their results stay there. The tasks' texts were written for this project.
set -euo pipefail
work=$(realpath -m "${1:?Usage: tools/eval/run.sh FOLDER [URL]}")
url=${2:-http://127.0.0.1:8000}
model=HuggingFaceTB/SmolLM2-135M-Instruct
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."

# PyTorch and transformers come from the fixtures environment.
"$(./dev env fixtures)/bin/python" -m venv --system-site-packages --without-pip "$work/venv"
PATH=$work/venv/bin:$PATH
python -m pip install --quiet 'lm-eval[api]==0.4.13' guidellm==0.8.1 accelerate

# Baton has downloaded the model, so the tools need to reach nothing but Baton.
export HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 HF_UPDATE_DOWNLOAD_COUNTS=0
export HF_DATASETS_CACHE=$work/datasets

# Usage: evaluate NAME BACK_END ARGUMENTS
evaluate() {
  rm -rf "${work:?}/$1"
  lm-eval run --model "$2" --model_args "$3" --device cpu --batch_size 8 --include_path tools/eval \
    --tasks baton_quiz,baton_passages,baton_recall --log_samples --output_path "$work/$1"
}
evaluate baton local-completions "model=$model,base_url=$url/v1/completions,tokenizer_backend=remote"
# Both sides must score the same tokens, and AutoTokenizer drops a step of this model's tokenizer.json.
python -c 'import sys, transformers
transformers.PreTrainedTokenizerFast.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])' "$model" "$work/tokenizer"
for dtype in float32 bfloat16; do
  evaluate "$dtype" hf "pretrained=$model,tokenizer=$work/tokenizer,dtype=$dtype"
done

for route in completions chat/completions; do
  guidellm run --backend "kind=openai_http,target=$url,request_format=/v1/$route" \
    --profile kind=concurrent,streams=4 --constraint kind=max_requests,count=12 \
    --data kind=synthetic_text,prompt_tokens=64,output_tokens=32 \
    --output "kind=json,path=$work/guidellm-${route%/*}.json"
done

python tools/eval/compare.py "$work"
