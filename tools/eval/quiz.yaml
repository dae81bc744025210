# Log-likelihoods of short continuations.
task: baton_quiz
dataset_path: json
dataset_kwargs: {data_files: {test: tools/eval/quiz.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: question
doc_to_choice: choices
doc_to_target: answer
metric_list: [{metric: acc}]
