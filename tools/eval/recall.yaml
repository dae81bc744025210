# Greedy generation up to a stop string.
task: baton_recall
dataset_path: json
dataset_kwargs: {data_files: {test: tools/eval/quiz.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: question
doc_to_target: " {{ choices[answer] }}"
generation_kwargs: {until: [".", ",", "\n"], max_gen_toks: 4, do_sample: false}
metric_list: [{metric: exact_match}]
